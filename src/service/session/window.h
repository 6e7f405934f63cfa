/*
 * window.h
 *		Runs cached and streamed rows together and returns them in heap order.
 */
#ifndef GPUEXT_WINDOW_H
#define GPUEXT_WINDOW_H

#include "service/cache/leases.h"

/* Rows to run.  With a pin, the columns of "rows" are leased when their turn comes. */
typedef struct Piece
{
	EnginePiece rows;
	const Pin *pin;
} Piece;

/* Pieces in heap order, run a group at a time. */
typedef struct Source
{
	Piece *pieces;
	uint32_t npieces;
	uint32_t next_piece;

	EngineRun *run;
	Leases leases;

	uint64_t *rows; /* fetched and not yet merged */
	Charge charge;	/* for the array of rows */
	uint32_t nrows;
	uint32_t next_row;
} Source;

/* The layers of cached ranges, and then streamed rows. */
#define SOURCE_STREAMED LAYER_COUNT
#define SOURCE_COUNT (SOURCE_STREAMED + 1)

typedef struct Window
{
	const Lane *lane;
	EngineFuzzyScan *scan; /* NULL only brings the pieces to the device */
	uint32_t width;		   /* words in a result row */
	uint64_t since;		   /* the cache's tick when the scan began */
	Source sources[SOURCE_COUNT];
} Window;

extern bool window_reserve(Window *window, uint32_t nranges, uint32_t nstreamed);
extern bool window_fetch(Window *window, uint64_t *rows, Reply *reply);
extern void window_clear(Window *window);

#endif /* GPUEXT_WINDOW_H */
