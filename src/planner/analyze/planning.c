/*
 * planning.c
 *		One pass of the planner, and what it has decided.
 */
#include "postgres.h"

#include "client/channel.h"
#include "planner/analyze/planning.h"

Planning *current_planning;

void
note_scan_chosen(const RelOptInfo *rel, DeviceKind device)
{
	ListCell *cell;

	current_planning->offloaded = true;
	foreach(cell, current_planning->decisions)
	{
		Decision *decision = lfirst(cell);

		if (decision->rel == rel)
		{
			decision->offloaded = true;
			decision->reason = (Reason){psprintf("runs on %s", device_name(device)), NULL};
		}
	}
}

/* The same decisions, after the plan that they were made for has lost. */
List *
as_outdone(List *decisions, const char *why)
{
	List *outdone = NIL;
	ListCell *cell;

	foreach(cell, decisions)
	{
		Decision *decision = memcpy(palloc(sizeof(Decision)), lfirst(cell), sizeof(Decision));

		if (decision->offloaded)
			decision->reason = (Reason){why, FORCING_HINT};
		decision->offloaded = false;
		outdone = lappend(outdone, decision);
	}
	return outdone;
}
