/*
 * upload.h
 *		Opens a table on the service, and sends the rows that the cache lacks.
 */
#ifndef GPUEXT_UPLOAD_H
#define GPUEXT_UPLOAD_H

#include "upload/exchange.h"

extern bool program_is_cacheable(Relation relation, const Program *program, ColumnKey *keys, Reason *reason);

extern bool upload_shortfall(const UploadTotals *totals, Reason *reason);

/* After a failure, the reason is in the channel. */
extern TableUpload *upload_create(Relation relation, const Program *program, EState *estate,
								  Channel *channel);
extern bool upload_open(TableUpload *upload);
extern void upload_write_open(TableUpload *upload, int slot);
extern bool upload_finish_open(TableUpload *upload, const Reply *reply);
extern bool upload_supply(TableUpload *upload, uint64 rows);
extern bool upload_supply_in_order(TableUpload *upload, int steps);
extern void upload_stop(TableUpload *upload);

#endif /* GPUEXT_UPLOAD_H */
