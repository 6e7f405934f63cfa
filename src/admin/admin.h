/*
 * admin.h
 *		What the SQL functions share.
 */
#ifndef GPUEXT_ADMIN_H
#define GPUEXT_ADMIN_H

#include "gpuext.h"

/* views.c */
extern void *ask_service(RequestKind kind, Oid relation, size_t item_size, uint32 *count, Reason *problem);

#endif /* GPUEXT_ADMIN_H */
