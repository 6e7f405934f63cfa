/*
 * prewarm_worker.h
 *		Loading the cache in the background.
 */
#ifndef GPUEXT_PREWARM_WORKER_H
#define GPUEXT_PREWARM_WORKER_H

extern void prewarm_worker_supervise(void);

#endif /* GPUEXT_PREWARM_WORKER_H */
