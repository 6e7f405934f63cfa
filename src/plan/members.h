/*
 * members.h
 *		Translates from an input's first table to another of its members.
 */
#ifndef GPUEXT_MEMBERS_H
#define GPUEXT_MEMBERS_H

#include "expr/program.h"

extern void *for_member(void *expr, const List *member);
extern const Program *member_program(const Program *program, const List *member);
extern Var *any_column(Oid relid, int varno);
extern List *match_member(const List *rtable, Index first, Index other, List *vars);

#endif /* GPUEXT_MEMBERS_H */
