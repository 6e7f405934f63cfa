/*
 * spec.c
 *		Link and PipelineSpec as extensible nodes, which a CustomScan holds in custom_private.
 *
 * They are copied with a cached plan, and written out for debug_print_plan.  PostgreSQL compares
 * no plans, and a device plan is never sent to a parallel worker, so neither is ever read back.
 */
#include "postgres.h"

#include "pipeline/spec.h"

#define LINK_NAME "GpuLink"
#define SPEC_NAME "GpuPlan"

enum
{
	PRIVATE_LINK,
	PRIVATE_SPEC
};

#define COPY_NODE(field) ((field) = copyObjectImpl(field))
#define COPY_ARRAY(field, count)                                                                             \
	((field) =                                                                                               \
		 (count) > 0 ? memcpy(palloc((count) * sizeof(*(field))), field, (count) * sizeof(*(field))) : NULL)

#define WRITE_INT(owner, field) appendStringInfo(text, " :" #field " %d", (int) (owner)->field)
#define WRITE_NODE(owner, field)                                                                             \
	(appendStringInfoString(text, " :" #field " "), outNode(text, (owner)->field))

static void
copy_link(ExtensibleNode *target, const ExtensibleNode *source)
{
	Link *link = (Link *) target;

	*link = *(const Link *) source;
	link->node.extnodename = LINK_NAME;
	COPY_NODE(link->others);
	link->initplan = link->initplan ? pstrdup(link->initplan) : NULL;
}

static void
copy_step(StepSpec *step)
{
	step->nullable = bms_copy(step->nullable);
	COPY_NODE(step->quals);
	COPY_NODE(step->keys);
	COPY_ARRAY(step->orders, step->norders);
	COPY_NODE(step->right_keys);
	COPY_NODE(step->key_quals);
	COPY_NODE(step->nearest);
	COPY_ARRAY(step->group.aggregates, step->group.naggregates);
	COPY_NODE(step->arguments);
}

static void
copy_spec(ExtensibleNode *target, const ExtensibleNode *source)
{
	PipelineSpec *spec = (PipelineSpec *) target;

	*spec = *(const PipelineSpec *) source;
	spec->node.extnodename = SPEC_NAME;
	for (int device = 0; device < DEVICE_COUNT; device++)
		spec->sparse_joins[device] = bms_copy(spec->sparse_joins[device]);
	spec->spared = bms_copy(spec->spared);
	COPY_ARRAY(spec->inputs, spec->ninputs);
	for (int i = 0; i < spec->ninputs; i++)
	{
		COPY_NODE(spec->inputs[i].array);
		COPY_NODE(spec->inputs[i].members);
		COPY_NODE(spec->inputs[i].any_column);
		COPY_NODE(spec->inputs[i].shipped);
		COPY_NODE(spec->inputs[i].columns);
		COPY_NODE(spec->inputs[i].projections);
		COPY_NODE(spec->inputs[i].param);
	}
	COPY_ARRAY(spec->steps, spec->nsteps);
	for (int i = 0; i < spec->nsteps; i++)
		copy_step(&spec->steps[i]);
	COPY_NODE(spec->targets);
	COPY_NODE(spec->limit);
	COPY_NODE(spec->offset);
	COPY_NODE(spec->stock);
}

static void
write_link(StringInfo text, const ExtensibleNode *node)
{
	const Link *link = (const Link *) node;

	WRITE_INT(link, first_step);
	WRITE_INT(link, last_step);
	WRITE_INT(link, table);
}

static void
write_spec(StringInfo text, const ExtensibleNode *node)
{
	const PipelineSpec *spec = (const PipelineSpec *) node;

	for (const InputSpec *input = spec->inputs; input < spec->inputs + spec->ninputs; input++)
	{
		appendStringInfoString(text, " {INPUT");
		WRITE_INT(input, kind);
		WRITE_NODE(input, columns);
		WRITE_NODE(input, projections);
		appendStringInfoChar(text, '}');
	}
	for (const StepSpec *step = spec->steps; step < spec->steps + spec->nsteps; step++)
	{
		appendStringInfoString(text, " {OPERATOR");
		WRITE_INT(step, kind);
		WRITE_INT(step, source);
		WRITE_INT(step, right);
		WRITE_NODE(step, quals);
		WRITE_NODE(step, keys);
		WRITE_NODE(step, right_keys);
		WRITE_NODE(step, arguments);
		appendStringInfoChar(text, '}');
	}
	WRITE_NODE(spec, targets);
	WRITE_NODE(spec, stock);
}

static bool
refuse_comparing(const ExtensibleNode *a, const ExtensibleNode *b)
{
	elog(ERROR, "a %s node cannot be compared", a->extnodename);
}

static void
refuse_reading(ExtensibleNode *node)
{
	elog(ERROR, "a %s node cannot be read", node->extnodename);
}

void
spec_install(void)
{
	static const ExtensibleNodeMethods methods[] = {
		{LINK_NAME, sizeof(Link), copy_link, refuse_comparing, write_link, refuse_reading},
		{SPEC_NAME, sizeof(PipelineSpec), copy_spec, refuse_comparing, write_spec, refuse_reading}};

	for (size_t i = 0; i < lengthof(methods); i++)
		RegisterExtensibleNodeMethods(&methods[i]);
}

void
link_store(const Link *link, CustomScan *node)
{
	Link *stored = palloc(sizeof(Link));

	*stored = *link;
	stored->node = (ExtensibleNode){T_ExtensibleNode, LINK_NAME};
	node->methods = &link_methods[link->kind];
	node->custom_private = list_make1(stored);
}

const Link *
link_load(const CustomScan *node)
{
	return list_nth(node->custom_private, PRIVATE_LINK);
}

/* The children of a link that are links of the same device plan. */
List *
linked_children(const CustomScan *node)
{
	const Link *link = link_load(node);
	List *children = NIL;
	ListCell *cell;

	if (node->scan.plan.lefttree && link->outer == NO_INPUT)
		children = lappend(children, node->scan.plan.lefttree);
	if (node->scan.plan.righttree && link->inner == NO_INPUT)
		children = lappend(children, node->scan.plan.righttree);
	foreach(cell, node->custom_plans)
		if (list_nth_int(link->others, foreach_current_index(cell)) == NO_INPUT)
			children = lappend(children, lfirst(cell));
	return children;
}

/* The node takes over the spec's arrays. */
void
spec_store(const PipelineSpec *spec, CustomScan *top)
{
	PipelineSpec *stored = palloc(sizeof(PipelineSpec));

	*stored = *spec;
	stored->node = (ExtensibleNode){T_ExtensibleNode, SPEC_NAME};
	top->custom_private = lappend(top->custom_private, stored);
	outlook_store(&spec->outlook, top);
}

bool
is_chain_top(const Plan *plan)
{
	const CustomScan *node = (const CustomScan *) plan;

	return IsA(plan, CustomScan) && node->methods >= link_methods &&
		   node->methods < &link_methods[LINK_KIND_COUNT] && list_length(node->custom_private) > PRIVATE_SPEC;
}

/* True if the chain is part of a volatile statement. */
bool
chain_is_volatile(const CustomScan *top)
{
	return spec_load(top)->is_volatile;
}

/* NULL unless the node is the top of its chain. */
const PipelineSpec *
spec_load(const CustomScan *node)
{
	return is_chain_top(&node->scan.plan) ? list_nth(node->custom_private, PRIVATE_SPEC) : NULL;
}
