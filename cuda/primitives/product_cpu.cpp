// A sparse product on the cpu device: each of its rows is a row of the right matrix, or empty.
#include "primitives/product.hpp"

namespace GPUEXT_DEVICE {

bool can_multiply(Stream & /* stream */) { return true; }

SparseMatrix multiply(Stream &stream, const SparseView &left, const SparseView &right, uint32_t ones) {
    SparseMatrix product{{stream, size_t{left.rows} + 1}, {stream, ones}};
    uint32_t *starts = product.starts.data();
    uint32_t *indexes = product.indexes.data();
    const auto right_row = [&](uint32_t row) -> std::pair<uint32_t, uint32_t> {
        if (left.starts[row] == left.starts[row + 1])
            return {0, 0};
        const uint32_t column = left.indexes[left.starts[row]];
        return {right.starts[column], right.starts[column + 1]};
    };
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is always one start
    starts[0] = 0;
    for (uint32_t row = 0; row < left.rows; ++row)
        starts[row + 1] = starts[row] + right_row(row).second - right_row(row).first;
    for_each_index(stream, left.rows, 4 + ones / max(left.rows, 1U), [&](uint32_t row) {
        std::copy(right.indexes + right_row(row).first, right.indexes + right_row(row).second, indexes + starts[row]);
    });
    return product;
}

} // namespace GPUEXT_DEVICE
