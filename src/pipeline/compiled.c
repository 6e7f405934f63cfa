/*
 * compiled.c
 *		Makes and searches the parts of a compiled plan.
 */
#include "postgres.h"

#include "pipeline/compiled.h"

Program *
step_program(uint32 nullable)
{
	Program *program = program_create();

	program->joined = true;
	program->nullable = nullable;
	return program;
}

bool
has_column(const Program *program, const Expr *column)
{
	for (int i = 0; i < program->code.ncolumns; i++)
		if (equal(program->columns[i], column))
			return true;
	return false;
}

int
layout_position(const Layout *layout, const Var *var)
{
	int position = 0;

	while (!equal(list_nth(layout->vars, position), var))
		position++;
	return position;
}

/*
 * Frees the large parts, but not the inputs' programs.  Planning tries many chains, and memory that
 * the C library has to ask the kernel for costs a page fault for each 4 kB, in every statement.
 */
void
compiled_release(Compiled *compiled)
{
	for (int i = 0; i < compiled->plan.nsteps; i++)
		pfree(compiled->steps[i]);
	pfree(compiled->projection);
	pfree(compiled);
}
