/*
 * loader.h
 *		Loads a table's columns into the cache, outside any query.
 */
#ifndef GPUEXT_UPLOAD_LOADER_H
#define GPUEXT_UPLOAD_LOADER_H

#include "upload/upload.h"

/* Its upload is open, unless the reason is in the channel. */
typedef struct Loader
{
	TableUpload *upload;
	bool is_open;
	MemoryContext caller;
} Loader;

typedef struct LoadOptions
{
	LoadPolicy policy;
	DeviceKind device;
	int max_helpers;
	bool in_background;
} LoadOptions;

extern Loader loader_open(Relation relation, const Program *program, LoadOptions options);
extern bool loader_run(const Loader *loader);
extern bool loader_bring(const Loader *loader);
extern UploadTotals loader_close(const Loader *loader);

/* For a background worker. */
typedef void (*LoadFunction)(Relation relation, const Program *program, void *arg);

typedef enum VisitOutcome
{
	VISIT_ENDED,
	VISIT_GAVE_WAY,	 /* the worker must exit, since its database may be wanted */
	VISIT_TABLE_GONE /* or one of the columns is */
} VisitOutcome;

extern void loader_connect(Oid database);
extern const Program *loader_add_columns(Relation relation, const Program *own, const List *texts);
extern VisitOutcome loader_visit(Oid table, const char *columns, LoadFunction load, void *arg);

#endif /* GPUEXT_UPLOAD_LOADER_H */
