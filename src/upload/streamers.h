/*
 * streamers.h
 *		Streams the blocks that the cache does not serve, in parallel workers.
 */
#ifndef GPUEXT_UPLOAD_STREAMERS_H
#define GPUEXT_UPLOAD_STREAMERS_H

#include "upload/exchange.h"

extern void streamers_request_memory(void);
extern void streamers_attach_memory(void);

extern double blocks_per_streamer(void);
extern int streamers_for(Relation relation, const Program *program, double blocks, int most);
extern int upload_wants_streamers(const TableUpload *upload);
extern bool upload_stream_in_parallel(TableUpload *upload, int workers);

#endif /* GPUEXT_UPLOAD_STREAMERS_H */
