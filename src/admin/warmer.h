/*
 * warmer.h
 *		Loading the cache in the background.
 */
#ifndef GPUEXT_WARMER_H
#define GPUEXT_WARMER_H

extern void warmer_launch_if_due(void);

#endif /* GPUEXT_WARMER_H */
