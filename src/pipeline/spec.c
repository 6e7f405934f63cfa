/*
 * spec.c
 *		Stores a Link and a PipelineSpec in a CustomScan, which may hold only nodes.
 *
 * A struct goes into a bytea, and the nodes that it points to into a list beside
 * it.  Pipelines are never sent to parallel workers, nor stored anywhere.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "pipeline/spec.h"

enum
{
	PRIVATE_LINK,
	PRIVATE_SPEC,
	PRIVATE_NODES
};

/* Keeps the struct aligned. */
#define BLOB_HEADER MAXALIGN(VARHDRSZ)

static Const *
make_blob(const void *data, size_t size)
{
	char *blob = palloc0(BLOB_HEADER + size);

	SET_VARSIZE(blob, BLOB_HEADER + size);
	memcpy(blob + BLOB_HEADER, data, size);
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(blob), false, false);
}

static const void *
blob_data(const CustomScan *node, int index)
{
	return DatumGetPointer(list_nth_node(Const, node->custom_private, index)->constvalue) + BLOB_HEADER;
}

void
link_store(const Link *link, CustomScan *node)
{
	node->methods = &link_methods[link->kind];
	node->custom_private = list_make1(make_blob(link, sizeof(*link)));
}

const Link *
link_load(const CustomScan *node)
{
	return blob_data(node, PRIVATE_LINK);
}

/* The addresses of all the spec's pointers. */
static List *
node_fields(PipelineSpec *spec)
{
	List *fields = list_make4(&spec->targets, &spec->limit, &spec->offset, &spec->stock);

	for (InputSpec *input = spec->inputs; input < spec->inputs + spec->ninputs; input++)
		fields = list_concat(fields,
							 list_make4(&input->array, &input->members, &input->any_column, &input->shipped));
	for (StepSpec *step = spec->steps; step < spec->steps + spec->nsteps; step++)
	{
		fields =
			list_concat(fields, list_make4(&step->quals, &step->keys, &step->right_keys, &step->key_quals));
		fields = list_concat(fields, list_make3(&step->nearest, &step->results, &step->arguments));
	}
	return fields;
}

void
spec_store(const PipelineSpec *spec, CustomScan *top)
{
	List *nodes = node_fields(unconstify(PipelineSpec *, spec));
	ListCell *cell;

	foreach(cell, nodes)
		memcpy(&lfirst(cell), lfirst(cell), sizeof(Node *));
	top->custom_private = list_concat(top->custom_private, list_make2(make_blob(spec, sizeof(*spec)), nodes));
}

/* NULL unless the node is the top of its chain. */
PipelineSpec *
spec_load(const CustomScan *node)
{
	PipelineSpec *spec;
	List *fields;
	ListCell *field;
	ListCell *stored;

	if (list_length(node->custom_private) <= PRIVATE_SPEC)
		return NULL;
	spec = memcpy(palloc(sizeof(PipelineSpec)), blob_data(node, PRIVATE_SPEC), sizeof(PipelineSpec));
	fields = node_fields(spec);
	forboth(field, fields, stored, (List *) list_nth(node->custom_private, PRIVATE_NODES))
		memcpy(lfirst(field), &lfirst(stored), sizeof(Node *));
	return spec;
}
