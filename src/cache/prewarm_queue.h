/*
 * prewarm_queue.h
 *		The columns that queries would like the background to keep cached.
 */
#ifndef GPUEXT_PREWARM_QUEUE_H
#define GPUEXT_PREWARM_QUEUE_H

#include "expr/program.h"

#define PREWARM_MAX_REQUESTS 128
#define PREWARM_TEXT_SIZE 4096

/* What a statement asks for. */
typedef struct PrewarmColumns
{
	uint64 identity;
	Oid table;
	DeviceKind device;
} PrewarmColumns;

/* A request whose turn it is. */
typedef struct PrewarmTask
{
	int slot;
	uint64 identity;
	Oid table;
	DeviceKind device;
	bool is_lacking; /* a query has missed some of it since the last turn */
	bool is_first;	 /* since the request was made, or the service started */
	char columns[PREWARM_TEXT_SIZE];
} PrewarmTask;

/* What is kept of a request over a restart. */
typedef struct PrewarmMemo
{
	PrewarmColumns columns;
	Oid database;
	Oid tablespace; /* the database's */
	int idle_seconds;
	char *text;
} PrewarmMemo;

typedef enum PrewarmOutcome
{
	PREWARM_DONE,
	PREWARM_UNFINISHED,
	PREWARM_NO_ROOM,
	PREWARM_POINTLESS
} PrewarmOutcome;

extern char *columns_as_text(const Program *program);
extern bool describe_prewarm(Relation relation, const Program *program, const ColumnKey *keys, double pages,
							 DeviceKind device, PrewarmColumns *columns);
extern bool prewarm_queue_renew(const PrewarmColumns *columns, bool is_lacking);
extern void prewarm_queue_add(const PrewarmColumns *columns, const char *text, bool is_lacking);
extern void prewarm_queue_forget(Oid database, Oid table);

extern Oid prewarm_queue_due_database(void);
extern bool prewarm_queue_was_visited(void);
extern bool prewarm_queue_take(PrewarmTask *task);
extern List *prewarm_queue_companions(const PrewarmTask *task);
extern void prewarm_queue_report(const PrewarmTask *task, PrewarmOutcome outcome);
extern void prewarm_queue_reload_all(void);

extern bool prewarm_queue_begin_restoring(void);
extern void prewarm_queue_restore(const PrewarmMemo *memo);
extern bool prewarm_queue_has_changed(void);
extern List *prewarm_queue_memos(void);

extern void prewarm_request_memory(void);
extern void prewarm_attach_memory(void);

#endif /* GPUEXT_PREWARM_QUEUE_H */
