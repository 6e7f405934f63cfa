/*
 * members.h
 *		Translates from an input's first table to another of its members.
 */
#ifndef GPUEXT_MEMBERS_H
#define GPUEXT_MEMBERS_H

#include "expr/program.h"

extern void *for_member(void *expr, const List *member);
extern const Program *member_program(const Program *program, const List *member);

#endif /* GPUEXT_MEMBERS_H */
