/*
 * placement.h
 *		Which device gets some work, as the settings are and as the GPU is now.
 */
#ifndef GPUEXT_PLACEMENT_H
#define GPUEXT_PLACEMENT_H

#include "common.h"

/* A plan may be kept for long, so this holds whether or not the GPU is awake. */
typedef struct Placement
{
	DeviceKind device; /* the better, while it is awake */
	bool wakes;		   /* the GPU is worth waking */
	double gain;	   /* of the GPU over the cpu device, as seconds */
} Placement;

/* For work that wants the GPU if there is one. */
#define ON_THE_GPU ((Placement){DEVICE_CUDA, true, 0})

extern const Hello *service_for_work(Reason *problem);
extern bool device_is_given(const Hello *service, DeviceKind *device);
extern Destination destination_for(const Hello *service, Placement placement);
extern bool find_destination(Placement placement, Destination *destination, Reason *problem);

#endif /* GPUEXT_PLACEMENT_H */
