// Describes the tiles of some pieces to the device.
#include "column/tiles.hpp"

namespace GPUEXT_DEVICE {

Tiles::Tiles(Stream &stream, PieceSpan span, uint32_t column) : view_{nullptr, span.first, span.end - span.first, 0} {
    std::vector<TiledPiece> pieces;
    pieces.reserve(view_.npieces);
    for (const EnginePiece *piece = span.all + span.first; piece < span.all + span.end; ++piece) {
        pieces.push_back({view_.places, piece->first_row / kTileRows * kTileRows, piece->first_row, piece->end_row,
                          unwrap(piece->columns[column]).view.search});
        view_.places += places_in(*piece);
    }
    pieces_ = {stream, pieces.data(), pieces.size()};
    view_.pieces = pieces_.data();
}

} // namespace GPUEXT_DEVICE
