// Redirects each pointer of a kernel's arguments to host memory.
#include "operators/aggregate/host_args.hpp"

#include "operators/join/join_side.hpp"

namespace GPUEXT_DEVICE {

const void *HostArgs::copy(const void *array, size_t bytes) {
    Buffer<uint8_t> &known = copies_[array];
    if (known.size() >= bytes)
        return known.data();
    is_too_large_ |= bytes > bytes_left_;
    if (is_too_large_)
        return nullptr;
    bytes_left_ -= bytes;
    known = copy_of(context_.stream, static_cast<const uint8_t *>(array), bytes, Lifetime::Staged);
    return known.data();
}

// To a copy that has been made.
template <typename T> void HostArgs::redirect(const T *&array) const {
    const auto found = copies_.find(array);
    array = found == copies_.end() ? nullptr : reinterpret_cast<const T *>(found->second.data());
}

ValuesView HostArgs::view_of(const EngineColumn *source, bool copies) {
    const Column &column = unwrap(source);
    if (column.on_host || !copies)
        return column.on_host.value_or(ValuesView{});
    const auto copy_buffer = [&](const Buffer<uint8_t> &buffer) {
        return static_cast<const uint8_t *>(copy(buffer.data(), buffer.size()));
    };
    return {copy_buffer(column.states), copy_buffer(column.values), copy_buffer(column.text)};
}

InputView HostArgs::view_of(uint32_t input) {
    std::vector<InputPiece> &pieces = pieces_.emplace_back();
    std::vector<ValuesView> &row_ids = columns_.emplace_back(context_.inputs[input].pieces());
    uint32_t rows = 0;
    for (const EnginePiece &piece : context_.inputs[input].sources) {
        ValuesView &ids = row_ids[pieces.size()];
        ids = view_of(piece.row_ids, piece.live && static_cast<int>(input) != plan_.scanned());
        pieces.push_back({rows, rows + piece.end_row, piece.first_block, piece.table, piece.live, &ids});
        rows += piece.end_row;
    }
    return {pieces.data()};
}

void HostArgs::copy_join(int index, const JoinSignature &join, JoinArgs &args) {
    for (const auto &[array, bytes] : side_of(context_, index).arrays())
        copy(array, bytes);
    redirect(args.dense.labels);
    for (HashTableView &part : args.parts) {
        redirect(part.entries);
        redirect(part.directory);
    }
    for (int i = 0; i < join.ninputs; ++i)
        redirect(args_.positions[join.inputs[i]]);
    args.input = join.has_dead_rows ? view_of(plan_.inputs[join.inputs[0]]) : InputView{};
}

bool HostArgs::prepare(uint64_t most_bytes) {
    const Signature &signature = plan_.signature;
    bytes_left_ = most_bytes;
    args_.scanned = view_of(plan_.scanned());

    for (size_t i = 0; i < plan_.fields.size(); ++i) {
        const EngineField field = plan_.fields[i];
        const Input &input = context_.inputs[field.input];
        if (input.is_made())
            return false;
        std::vector<ValuesView> &views = columns_.emplace_back();
        for (const EnginePiece &piece : input.sources)
            views.push_back(view_of(piece.columns[field.column], field.input != plan_.scanned()));
        args_.fields[i] = views.data();
    }

    int joins = 0;
    for (const int index : plan_.operators) {
        if (context_.op(index).kind == ENGINE_OPERATOR_JOIN) {
            copy_join(index, signature.joins[joins], args_.joins[joins]);
            ++joins;
        }
    }

    for (size_t i = 0; i < plan_.scalars.size(); ++i)
        if (Value &scalar = args_.scalars[i]; scalar.present() && is_string(plan_.scalars[i].second.type))
            scalar.bytes = scalar.size ? static_cast<const uint8_t *>(copy(scalar.bytes, scalar.size)) : nullptr;
    context_.stream.wait();
    return !is_too_large_;
}

} // namespace GPUEXT_DEVICE
