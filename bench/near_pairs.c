/*
 * near_pairs.c
 *		Counts the pairs of lines of its input that are within some edits, to check a self-join.
 *
 * It shares no code and no method with gpuext: each line walks a trie of all lines, with
 * a row of the textbook matrix for each node.  The input is UTF-8.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST 255

/* Node 0 is the root, and stands for no child or sibling. */
typedef struct Node
{
	uint32_t character;
	uint32_t child;
	uint32_t sibling;
	uint32_t parent;
	uint32_t lines; /* that end here */
} Node;

static Node *nodes;
static uint32_t used = 1;
static uint32_t room;

static uint32_t
child_for(uint32_t parent, uint32_t character)
{
	uint32_t child = nodes[parent].child;

	while (child && nodes[child].character != character)
		child = nodes[child].sibling;
	if (child)
		return child;
	if (used == room)
		nodes = realloc(nodes, (room *= 2) * sizeof(Node));
	if (!nodes)
		abort();
	nodes[used] = (Node){character, 0, nodes[parent].child, parent, 0};
	return nodes[parent].child = used++;
}

static void
add_line(const unsigned char *line)
{
	uint32_t node = 0;

	for (int length = 0; *line && *line != '\n'; length++)
	{
		uint32_t character = *line++;

		while ((*line & 0xC0) == 0x80)
			character = character << 8 | *line++;
		if (length == LONGEST)
			abort();
		node = child_for(node, character);
	}
	nodes[node].lines++;
}

/* The lines at and below a node that are near the word.  "row" has the distances of the node's prefix. */
static uint64_t
count_near(uint32_t node, const uint32_t *word, int length, const int *row, int edits)
{
	uint64_t count = row[length] <= edits ? nodes[node].lines : 0;
	int next[LONGEST + 1];

	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
	{
		int least = next[0] = row[0] + 1;

		for (int i = 1; i <= length; i++)
		{
			int replaced = row[i - 1] + (word[i - 1] != nodes[child].character);
			int skipped = 1 + (row[i] < next[i - 1] ? row[i] : next[i - 1]);

			next[i] = replaced < skipped ? replaced : skipped;
			least = next[i] < least ? next[i] : least;
		}
		if (least <= edits)
			count += count_near(child, word, length, next, edits);
	}
	return count;
}

/* Of the lines that end at a node, with any other line. */
static uint64_t
count_pairs_of(uint32_t end, int edits)
{
	uint32_t word[LONGEST] = {0};
	int row[LONGEST + 1];
	int first = LONGEST;

	for (uint32_t node = end; node; node = nodes[node].parent)
		word[--first] = nodes[node].character;
	for (int i = 0; i <= LONGEST; i++)
		row[i] = i;
	return nodes[end].lines * (count_near(0, word + first, LONGEST - first, row, edits) - 1);
}

int
main(int argc, char **argv)
{
	char line[4 * LONGEST + 2];
	uint64_t pairs = 0;
	int edits = argc == 2 ? (int) strtol(argv[1], NULL, 10) : -1;

	nodes = calloc(room = 1024, sizeof(Node));
	if (edits < 0 || !nodes)
	{
		fprintf(stderr, "usage: %s EDITS <LINES\n", argv[0]);
		return 2;
	}
	while (fgets(line, sizeof(line), stdin))
		add_line((const unsigned char *) line);

#pragma omp parallel for schedule(dynamic, 256) reduction(+ : pairs)
	for (uint32_t node = 0; node < used; node++)
		pairs += nodes[node].lines > 0 ? count_pairs_of(node, edits) : 0;
	printf("%llu\n", (unsigned long long) pairs / 2);
	return 0;
}
