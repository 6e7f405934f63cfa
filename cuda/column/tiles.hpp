// Some pieces of a text column as one sequence of tiles, so that one launch covers them all.
//
// A place numbers the rows tile by tile.  Pieces start on a tile, so some places hold no row.
#pragma once

#include <vector>

#include "column/column.hpp"

namespace GPUEXT_DEVICE {

struct TiledPiece {
    uint32_t first_place;
    uint32_t origin; // the row at first_place
    uint32_t first_row;
    uint32_t end_row;
    SearchLayout layout; // without slots, if the column has none

    GPUEXT_SHARED uint32_t row_at(uint32_t place) const { return place - first_place + origin; }
};

struct TilesView {
    const TiledPiece *pieces;
    uint32_t first_piece; // among those of the input
    uint32_t npieces;
    uint32_t places;

    GPUEXT_SHARED const TiledPiece &piece_at(uint32_t place) const {
        uint32_t low = 0;
        for (uint32_t high = npieces; high - low > 1;) {
            const uint32_t middle = (low + high) / 2;
            (pieces[middle].first_place <= place ? low : high) = middle;
        }
        return pieces[low];
    }

    GPUEXT_SHARED uint32_t number_of(const TiledPiece &piece) const { return first_piece + (&piece - pieces); }

    // kNoPosition if the place holds no row.
    GPUEXT_SHARED uint32_t position_at(uint32_t place) const {
        const TiledPiece &piece = piece_at(place);
        const uint32_t row = piece.row_at(place);
        return row < piece.first_row || row >= piece.end_row ? kNoPosition
                                                             : number_of(piece) << ENGINE_PIECE_BITS | row;
    }
};

// Consecutive pieces of an input.
struct PieceSpan {
    const EnginePiece *all;
    uint32_t first;
    uint32_t end;
};

inline uint32_t places_in(const EnginePiece &piece) {
    return (divide_up(piece.end_row, kTileRows) - piece.first_row / kTileRows) * kTileRows;
}

// A row has the same place whatever the column.
class Tiles {
  public:
    Tiles(Stream &stream, PieceSpan span, uint32_t column);

    const TilesView &view() const { return view_; }

  private:
    TilesView view_;
    Buffer<TiledPiece> pieces_;
};

// The result of measuring a row is one byte: its edits plus one, or one of these.
constexpr uint8_t kCodeForced = 0;      // not measured, and a candidate whatever the cut
constexpr uint8_t kCodeSaturated = 254; // this many edits less one, or more
constexpr uint8_t kCodeDropped = 255;

GPUEXT_SHARED inline uint8_t code_of(int edits) { return min<int>(edits + 1, kCodeSaturated); }

struct EditsView {
    const uint8_t *codes; // null if none were counted
    const TiledPiece *pieces;
    uint32_t first_piece;
    uint32_t npieces;

    // kUncounted unless the row's code tells.
    GPUEXT_SHARED int at(uint32_t position) const {
        if (piece_of(position) - first_piece >= npieces)
            return kUncounted;
        const TiledPiece &piece = pieces[piece_of(position) - first_piece];
        const uint8_t code = codes[piece.first_place + row_of(position) - piece.origin];
        return code == kCodeForced || code >= kCodeSaturated ? kUncounted : code - 1;
    }
};

// The edits between a pattern and the strings of a column, with a code for each place.
struct CountedEdits {
    CountedEdits(Stream &stream, PieceSpan span, uint32_t column, const Value &string)
        : column(column), pattern(string.bytes, string.bytes + string.size), tiles(stream, span, column),
          codes(stream, tiles.view().places) {}

    EditsView view() const {
        return {codes.data(), tiles.view().pieces, tiles.view().first_piece, tiles.view().npieces};
    }

    uint32_t column;
    std::vector<uint8_t> pattern;
    Tiles tiles;
    Buffer<uint8_t> codes;
};

} // namespace GPUEXT_DEVICE
