/*
 * cache_room.h
 *		Keeps the cache within its memory limits.
 */
#ifndef GPUEXT_CACHE_ROOM_H
#define GPUEXT_CACHE_ROOM_H

#include "service/common/service.h"

extern bool cache_charge(DeviceKind device, size_t bytes);
extern void cache_refund(DeviceKind device, size_t bytes);
extern void cache_shed(DeviceKind device);
extern void cache_fit_limits(void);
extern uint64_t cache_bytes(DeviceKind device);

/* Needs the lock. */
extern bool cache_make_room(DeviceKind budget, size_t bytes, uint64_t since);

#endif /* GPUEXT_CACHE_ROOM_H */
