/*
 * rates_shared.h
 *		The calibration that all backends share.
 */
#ifndef GPUEXT_RATES_SHARED_H
#define GPUEXT_RATES_SHARED_H

#include "energy/rates.h"

extern void rates_refresh(const Hello *service);
extern void rates_restore(void);
extern void rates_publish(const Hello *service, const Calibration *calibration);
extern const char *rates_problem(void);

extern void rates_request_memory(void);
extern void rates_attach_memory(void);

#endif /* GPUEXT_RATES_SHARED_H */
