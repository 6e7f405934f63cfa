/*
 * repeat.h
 *		Running a statement again after its device has failed.
 */
#ifndef GPUEXT_REPEAT_H
#define GPUEXT_REPEAT_H

extern void repeat_install(void);

#endif /* GPUEXT_REPEAT_H */
