/*
 * attempt.h
 *		Computes values for rows that a query may never need, without raising their errors.
 */
#ifndef GPUEXT_ATTEMPT_H
#define GPUEXT_ATTEMPT_H

typedef void (*AttemptFunction)(void *arg);

extern bool can_start_subtransaction(void);
extern ErrorData *attempt(AttemptFunction function, void *arg);

#endif /* GPUEXT_ATTEMPT_H */
