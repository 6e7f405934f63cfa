/*
 * pg_trgm.h
 *		The columns and the thresholds with which a device computes pg_trgm's functions.
 */
#ifndef GPUEXT_PG_TRGM_H
#define GPUEXT_PG_TRGM_H

#include "expr/functions.h"

extern Expr *trigrams_of(Expr *string, bool with_sequence);
extern double trigram_bytes(const Expr *column, double length);
extern double trigram_threshold(const DistanceForm *form, Oid function);

#endif /* GPUEXT_PG_TRGM_H */
