/*
 * spared.h
 *		Keeps out of EXPLAIN the subplans whose work a device plan has taken over.
 */
#ifndef GPUEXT_SPARED_H
#define GPUEXT_SPARED_H

extern void spared_install(void);

#endif /* GPUEXT_SPARED_H */
