/*
 * rates_file.h
 *		The file that keeps a calibration.
 */
#ifndef GPUEXT_RATES_FILE_H
#define GPUEXT_RATES_FILE_H

#include "energy/rates.h"

extern const char *calibration_read(const Hello *service, Calibration *calibration);
extern void calibration_write(const Hello *service, const Calibration *calibration);

#endif /* GPUEXT_RATES_FILE_H */
