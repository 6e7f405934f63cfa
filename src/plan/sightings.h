/*
 * sightings.h
 *		Counts the statements that could have used an expression as a cached column.
 */
#ifndef GPUEXT_SIGHTINGS_H
#define GPUEXT_SIGHTINGS_H

extern void sightings_request_memory(void);
extern void sightings_attach_memory(void);
extern uint32 note_sighting(uint32 column);

#endif /* GPUEXT_SIGHTINGS_H */
