/*
 * state_file.h
 *		The small files that gpuext keeps in the data directory.
 */
#ifndef GPUEXT_STATE_FILE_H
#define GPUEXT_STATE_FILE_H

typedef struct StateFile
{
	const char *name;
	const char *title;
	int version;
	size_t largest;
} StateFile;

extern const char *state_file_read(const StateFile *file, char **body);
extern const char *state_file_damage(const StateFile *file);
extern void state_file_write(const StateFile *file, const char *body, int elevel);
extern void state_file_remove(const StateFile *file, int elevel);

#endif /* GPUEXT_STATE_FILE_H */
