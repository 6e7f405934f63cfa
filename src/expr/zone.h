/*
 * zone.h
 *		Describes a time zone to a device.
 */
#ifndef GPUEXT_ZONE_H
#define GPUEXT_ZONE_H

#define MAX_ZONE_PERIODS 1000

extern int zone_periods(const text *name, int64 *periods);

#endif /* GPUEXT_ZONE_H */
