/*
 * load.h
 *		Loads a table into the cache outside any plan, from OPEN to CLOSE.
 */
#ifndef GPUEXT_SERVICE_LOAD_H
#define GPUEXT_SERVICE_LOAD_H

#include "service/common/service.h"

typedef struct Load Load;

/* After a failure of either, the load can only be closed. */
extern bool load_open(Load **load, const DeviceStream *stream, const OpenRequest *request, RangeLists *lists,
					  Reply *reply);
extern bool load_continue(Load *load, RequestKind kind, const void *body, RangeLists *lists, Reply *reply);
extern void load_close(Load *load);

#endif /* GPUEXT_SERVICE_LOAD_H */
