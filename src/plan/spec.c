/*
 * spec.c
 *		GpuNode and DevicePlanSpec as extensible nodes, which a CustomScan holds in custom_private.
 *
 * They are copied with a cached plan, and written out for debug_print_plan.  PostgreSQL compares
 * no plans, and a device plan is never sent to a parallel worker, so neither is ever read back.
 */
#include "postgres.h"

#include "plan/spec.h"

#define GPU_NODE_NAME "GpuLink"
#define SPEC_NAME "GpuPlan"

enum
{
	PRIVATE_NODE,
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
copy_gpu_node(ExtensibleNode *target, const ExtensibleNode *source)
{
	GpuNode *gpu_node = (GpuNode *) target;

	*gpu_node = *(const GpuNode *) source;
	gpu_node->node.extnodename = GPU_NODE_NAME;
	COPY_NODE(gpu_node->others);
	gpu_node->initplan = gpu_node->initplan ? pstrdup(gpu_node->initplan) : NULL;
}

static void
copy_operator(OperatorSpec *op)
{
	op->nullable = bms_copy(op->nullable);
	COPY_NODE(op->quals);
	COPY_NODE(op->keys);
	COPY_ARRAY(op->orders, op->norders);
	COPY_NODE(op->right_keys);
	COPY_NODE(op->ranges);
	COPY_NODE(op->key_quals);
	COPY_NODE(op->nearest);
	COPY_ARRAY(op->group.aggregates, op->group.naggregates);
	COPY_ARRAY(op->group.keys, op->group.nkeys);
	COPY_NODE(op->arguments);
	COPY_NODE(op->operands);
}

static void
copy_spec(ExtensibleNode *target, const ExtensibleNode *source)
{
	DevicePlanSpec *spec = (DevicePlanSpec *) target;

	*spec = *(const DevicePlanSpec *) source;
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
	COPY_ARRAY(spec->operators, spec->noperators);
	for (int i = 0; i < spec->noperators; i++)
		copy_operator(&spec->operators[i]);
	COPY_NODE(spec->targets);
	COPY_NODE(spec->toasted);
	COPY_NODE(spec->limit);
	COPY_NODE(spec->offset);
	COPY_NODE(spec->stock);
}

static void
write_gpu_node(StringInfo text, const ExtensibleNode *node)
{
	const GpuNode *gpu_node = (const GpuNode *) node;

	WRITE_INT(gpu_node, first_op);
	WRITE_INT(gpu_node, last_op);
	WRITE_INT(gpu_node, table);
}

static void
write_spec(StringInfo text, const ExtensibleNode *node)
{
	const DevicePlanSpec *spec = (const DevicePlanSpec *) node;

	for (const InputSpec *input = spec->inputs; input < spec->inputs + spec->ninputs; input++)
	{
		appendStringInfoString(text, " {INPUT");
		WRITE_INT(input, kind);
		WRITE_NODE(input, columns);
		WRITE_NODE(input, projections);
		appendStringInfoChar(text, '}');
	}
	for (const OperatorSpec *op = spec->operators; op < spec->operators + spec->noperators; op++)
	{
		appendStringInfoString(text, " {OPERATOR");
		WRITE_INT(op, kind);
		WRITE_INT(op, source);
		WRITE_INT(op, right);
		WRITE_NODE(op, quals);
		WRITE_NODE(op, keys);
		WRITE_NODE(op, right_keys);
		WRITE_NODE(op, arguments);
		WRITE_NODE(op, operands);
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
		{GPU_NODE_NAME, sizeof(GpuNode), copy_gpu_node, refuse_comparing, write_gpu_node, refuse_reading},
		{SPEC_NAME, sizeof(DevicePlanSpec), copy_spec, refuse_comparing, write_spec, refuse_reading}};

	for (size_t i = 0; i < lengthof(methods); i++)
		RegisterExtensibleNodeMethods(&methods[i]);
}

void
gpu_node_store(const GpuNode *gpu_node, CustomScan *node)
{
	GpuNode *stored = palloc(sizeof(GpuNode));

	*stored = *gpu_node;
	stored->node = (ExtensibleNode){T_ExtensibleNode, GPU_NODE_NAME};
	node->methods = &gpu_node_methods[gpu_node->kind];
	node->custom_private = list_make1(stored);
}

const GpuNode *
gpu_node_load(const CustomScan *node)
{
	return list_nth(node->custom_private, PRIVATE_NODE);
}

/* The children of a Gpu node that are Gpu nodes of the same device plan. */
List *
gpu_children(const CustomScan *node)
{
	const GpuNode *gpu_node = gpu_node_load(node);
	List *children = NIL;
	ListCell *cell;

	if (node->scan.plan.lefttree && gpu_node->outer == NO_INPUT)
		children = lappend(children, node->scan.plan.lefttree);
	if (node->scan.plan.righttree && gpu_node->inner == NO_INPUT)
		children = lappend(children, node->scan.plan.righttree);
	foreach(cell, node->custom_plans)
		if (list_nth_int(gpu_node->others, foreach_current_index(cell)) == NO_INPUT)
			children = lappend(children, lfirst(cell));
	return children;
}

/* The node takes over the spec's arrays. */
void
spec_store(const DevicePlanSpec *spec, CustomScan *top)
{
	DevicePlanSpec *stored = palloc(sizeof(DevicePlanSpec));

	*stored = *spec;
	stored->node = (ExtensibleNode){T_ExtensibleNode, SPEC_NAME};
	top->custom_private = lappend(top->custom_private, stored);
	node_estimate_store(&spec->estimate, top);
}

bool
is_device_plan_top(const Plan *plan)
{
	const CustomScan *node = (const CustomScan *) plan;

	return IsA(plan, CustomScan) && node->methods >= gpu_node_methods &&
		   node->methods < &gpu_node_methods[GPU_NODE_KIND_COUNT] &&
		   list_length(node->custom_private) > PRIVATE_SPEC;
}

/* True if the device plan is part of a volatile statement. */
bool
device_plan_is_volatile(const CustomScan *top)
{
	return spec_load(top)->is_volatile;
}

/* NULL unless the node is the top of its device plan. */
const DevicePlanSpec *
spec_load(const CustomScan *node)
{
	return is_device_plan_top(&node->scan.plan) ? list_nth(node->custom_private, PRIVATE_SPEC) : NULL;
}
