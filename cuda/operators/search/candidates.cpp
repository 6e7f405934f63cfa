// Turns measured codes into candidates: mask, count and scan.
#include "operators/search/candidates.hpp"

#include <thrust/scan.h>

#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

struct alignas(16) SixteenCodes {
    uint64_t halves[2];
};

GPUEXT_SHARED uint64_t mask_of(const SixteenCodes *codes, uint8_t highest) {
    uint64_t mask = 0;
    for (int part = 0; part < 4; ++part) {
        const SixteenCodes sixteen = codes[part];
        // Most rows have been dropped.
        if ((sixteen.halves[0] & sixteen.halves[1]) == ~uint64_t{0})
            continue;
        for (int i = 0; i < 16; ++i)
            mask |= static_cast<uint64_t>((sixteen.halves[i / 8] >> i % 8 * 8 & 0xFF) <= highest) << (part * 16 + i);
    }
    return mask;
}

void mask_codes(Stream &stream, const uint8_t *codes, uint8_t highest, uint32_t first, uint32_t count, uint64_t *masks,
                uint32_t *ends) {
    for_each_index(stream, count, 8, [=] GPUEXT_SHARED(uint32_t i) {
        masks[i] = mask_of(reinterpret_cast<const SixteenCodes *>(codes + size_t{i} * 64), highest);
        if (i * 64 < first)
            masks[i] &= i < first / 64 ? 0 : ~uint64_t{0} << first % 64;
        ends[i] = masks[i] ? count_bits(masks[i]) : 0;
    });
    thrust::inclusive_scan(policy(stream, count), ends, ends + count, ends);
}

} // namespace

Candidates::Candidates(Stream &stream, const Buffer<uint8_t> &codes, int cut, uint32_t first)
    : masks_(stream, codes.size() / 64), ends_(stream, masks_.size()) {
    mask_codes(stream, codes.data(), code_of(cut), first, masks_.size(), masks_.data(), ends_.data());
    count_ = read_back(stream, ends_.end() - 1);
}

std::vector<uint32_t> Candidates::count_before(Stream &stream, std::vector<uint32_t> places) const {
    if (!are_narrowed())
        return places;
    for (uint32_t &place : places)
        place = place / 64 - 1;
    const Numbers counts = gather(stream, ends_, Numbers(stream, places.data(), places.size()));
    stream.to_host(places.data(), counts.data(), counts.bytes());
    return places;
}

void force_candidates(Stream &stream, const TilesView &tiles, const ValuesView *column, EngineState state,
                      uint8_t *codes) {
    constexpr uint32_t kRows = 64;
    for_each_index(stream, tiles.places / kRows, kRows, [=] GPUEXT_SHARED(uint32_t i) {
        const TiledPiece &piece = tiles.piece_at(i * kRows);
        const uint8_t *states = column[tiles.number_of(piece)].states;
        const uint32_t first = piece.row_at(i * kRows);
        for (uint32_t row = first; states && row < min(first + kRows, piece.end_row); ++row)
            if (states[row] == state)
                codes[i * kRows + row - first] = kCodeForced;
    });
}

} // namespace GPUEXT_DEVICE
