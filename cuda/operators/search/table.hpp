// The pieces of a run as one table, so that one launch covers them all.
//
// A position numbers the rows of the table tile by tile.  Pieces start on a
// tile, so some positions hold no row.
#pragma once

#include <vector>

#include "column/column.hpp"

namespace GPUEXT_DEVICE {

struct PieceView {
    uint32_t first_position;
    uint32_t origin; // the row at first_position
    uint32_t first_row;
    uint32_t end_row;
    uint32_t first_block;
    const uint64_t *live;
    const uint64_t *row_ids;
    const ColumnView *columns;

    GPUEXT_SHARED uint32_t row_at(uint32_t position) const { return position - first_position + origin; }

    GPUEXT_SHARED bool counts(uint32_t row) const {
        if (row < first_row || row >= end_row)
            return false;
        if (!live)
            return true;
        const uint64_t block = (row_ids[row] >> ENGINE_LINE_BITS) - first_block;
        return live[block / 64] >> block % 64 & 1;
    }
};

struct TableView {
    const PieceView *pieces;
    uint32_t npieces;
    uint32_t positions;

    GPUEXT_SHARED const PieceView &piece_at(uint32_t position) const {
        uint32_t low = 0;
        for (uint32_t high = npieces; high - low > 1;) {
            const uint32_t middle = (low + high) / 2;
            (pieces[middle].first_position <= position ? low : high) = middle;
        }
        return pieces[low];
    }
};

// What the host knows of one column over all pieces.
struct ColumnSummary {
    uint32_t longest = 0;
    bool has_nulls = false;
    bool has_undecided = false;
};

class Table {
  public:
    Table(Stream &stream, const EnginePiece *pieces, uint32_t npieces, uint32_t ncolumns);

    const TableView &view() const { return view_; }
    const ColumnSummary &summary(uint32_t column) const { return summaries_[column]; }

  private:
    TableView view_{};
    ColumnSummary summaries_[ENGINE_SCAN_COLUMNS];
    Buffer<uint64_t> live_;
    Buffer<ColumnView> columns_;
    Buffer<PieceView> pieces_;
};

} // namespace GPUEXT_DEVICE
