/*
 * bands.h
 *		Corrects the estimates of index searches between two values of an outer row.
 */
#ifndef GPUEXT_BANDS_H
#define GPUEXT_BANDS_H

#include "nodes/plannodes.h"

extern double band_share(const Plan *plan);
extern double input_band_share(const Plan *plan);

#endif /* GPUEXT_BANDS_H */
