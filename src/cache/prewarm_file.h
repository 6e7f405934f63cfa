/*
 * prewarm_file.h
 *		Remembers over a restart which columns the background keeps cached.
 */
#ifndef GPUEXT_PREWARM_FILE_H
#define GPUEXT_PREWARM_FILE_H

extern void prewarm_file_maintain(void);

#endif /* GPUEXT_PREWARM_FILE_H */
