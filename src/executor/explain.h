/*
 * explain.h
 *		Lines in EXPLAIN that several nodes have.
 */
#ifndef GPUEXT_EXPLAIN_H
#define GPUEXT_EXPLAIN_H

#include "upload/upload.h"

extern char *describe_key(const SortKeySpec *key, List *context, bool qualified);
extern void explain_mapped_rows(uint64 rows, ExplainState *es);
extern bool explain_cache(Relation relation, const Program *program, const TableUpload *upload,
						  ExplainState *es);

#endif /* GPUEXT_EXPLAIN_H */
