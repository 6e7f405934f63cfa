// What a fused kernel knows of a column and of a join.
#pragma once

#include "expr/views.hpp"
#include "fused/join_table.hpp"

namespace GPUEXT_DEVICE {

constexpr int kMaxKernelInputs = 16;
constexpr int kMaxProbeKeys = 4;

// In a table of groups, a string is its size above its address.
constexpr int kAddressBits = 48;

struct FieldSignature {
    uint8_t input;
    uint8_t type;
    uint8_t has_states;
    uint8_t may_lack_row;
};

struct JoinSignature {
    uint8_t kind; // EngineJoinKind
    uint8_t dense;

    uint8_t exact;     // equal hashes mean equal keys
    uint8_t any_match; // it does not matter which right row matches, or how many do
    uint8_t has_dead_rows;
    uint8_t labels_are_positions; // or else they number the right side's rows
    uint8_t nkeys;
    uint8_t left_keys[kMaxProbeKeys]; // fields
    uint8_t right_keys[kMaxProbeKeys];
    uint8_t ninputs;
    uint8_t inputs[kMaxKernelInputs];
};

struct JoinArgs {
    DenseTableView dense;

    HashTableView parts[2];
    uint32_t nparts;
    InputView input; // if it has dead rows
};

} // namespace GPUEXT_DEVICE
