/*
 * definitions.h
 *		A fingerprint of all that a database's users have defined and a function could call.
 */
#ifndef GPUEXT_DEFINITIONS_H
#define GPUEXT_DEFINITIONS_H

extern uint64 definitions_fingerprint(void);
extern uint64 definitions_version(void);

#endif /* GPUEXT_DEFINITIONS_H */
