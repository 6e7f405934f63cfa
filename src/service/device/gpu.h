/*
 * gpu.h
 *		Releases the GPU while it is idle, and wakes it for work.
 */
#ifndef GPUEXT_GPU_H
#define GPUEXT_GPU_H

#include "service/common/service.h"

extern void gpu_start(void);
extern void gpu_set_idle_time(uint64_t idle_ns);
extern void gpu_tend(void);
extern void gpu_trim(void);
extern void gpu_warm(void);
extern bool gpu_sleep(void);
extern uint64_t gpu_wakes(void);
extern void gpu_note_forgone(uint64_t ns);

/* All use of the GPU, and of a stream on it, lies between these. */
extern bool gpu_enter(bool wakes_it);
extern void gpu_leave(bool was_needed);

/* A listed stream loses its handle when the GPU is released. */
extern void gpu_list_stream(DeviceStream *stream);
extern void gpu_close_stream(DeviceStream *stream);

#endif /* GPUEXT_GPU_H */
