/*
 * requests.h
 *		Walks a table in block order and prepares the requests that scan it.
 */
#ifndef GPUEXT_UPLOAD_REQUESTS_H
#define GPUEXT_UPLOAD_REQUESTS_H

#include "upload/exchange.h"

/* Starting a helper takes about as long as loading a range. */
#define RANGES_PER_HELPER 2

extern void upload_make_tools(TableUpload *upload);
extern void upload_release_tools(TableUpload *upload);
extern bool upload_prepare(TableUpload *upload);
extern bool upload_load_range(TableUpload *upload, uint32 range);
extern bool upload_forgo_range(TableUpload *upload, uint32 range);
extern bool upload_loads_in_vain(const TableUpload *upload);
extern uint32 upload_cold_ranges(const TableUpload *upload, uint16 *ranges);
extern bool upload_wants_helpers(const TableUpload *upload);
extern uint64 upload_hash_keys(const TableUpload *upload);

#endif /* GPUEXT_UPLOAD_REQUESTS_H */
