/*
 * generate.c
 *		Writes one of the benchmark's tables in COPY's text format.
 *
 * The rows depend on nothing but the arguments and the input.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "generator.h"

#define WORDS 10000000
#define CUSTOMERS 15000000
#define ORDERS 15000000
#define SALES 50000000
#define SELLERS 10000
#define PRODUCTS 100000
#define BIDS 30000000

/* As in NEXMark: 46 bids for every 3 auctions and every person, and half of them on a hot auction. */
#define BIDS_PER_SECOND 10000
#define OPEN_AUCTIONS 100

/* The commonest given name is then that of one person in 60, and the commonest surname that of one in 100. */
#define GIVEN_NAMES 5000
#define GIVEN_OFFSET 9.0
#define SURNAME_OFFSET 11.0
#define STREETS 5000
#define HOUSES 300
#define MAX_NAMES 200000
#define NAME_SIZE 16

static void
word_row(unsigned id)
{
	char word[21] = {0};

	for (unsigned i = 3 + below(18); i-- > 0;)
		word[i] = (char) ('a' + below(26));
	printf("%u\t%s\n", id, word);
}

static void
customer_row(unsigned id)
{
	printf("%u\t%u\n", id, below(25));
}

static void
order_row(unsigned id)
{
	unsigned customer = 1 + below(scaled(CUSTOMERS));
	unsigned cents = below(1000001);
	unsigned second = below(30 * 86400);

	printf("%u\t%u\t%u.%02u\t2024-01-%02u %02u:%02u:%02u\n", id, customer, cents / 100, cents % 100,
		   1 + second / 86400, second / 3600 % 24, second / 60 % 60, second % 60);
}

static void
sale_row(unsigned id)
{
	unsigned product = 1 + below(scaled(PRODUCTS));
	unsigned seller = 1 + below(scaled(SELLERS));

	(void) id;
	printf("%u\t%u\t%u\n", product, seller, below(1000));
}

static void
seller_row(unsigned id)
{
	printf("%u\t%u\n", id, below(5));
}

static void
product_row(unsigned id)
{
	printf("%u\t%u\n", id, below(100));
}

static void
bid_row(unsigned id)
{
	unsigned newest = OPEN_AUCTIONS + (unsigned) (id * 3ULL / 46);
	unsigned auction = below(2) ? newest - newest % OPEN_AUCTIONS : newest - below(OPEN_AUCTIONS);
	unsigned bidder = below(1 + id / 46);
	unsigned second = id / BIDS_PER_SECOND;

	printf("%u\t%u\t%u\t2024-01-%02u %02u:%02u:%02u.%04u+00\n", auction, bidder, 100 + below(1000000),
		   1 + second / 86400, second / 3600 % 24, second / 60 % 60, second % 60, id % BIDS_PER_SECOND);
}

static const struct
{
	const char *name;
	unsigned rows;
	unsigned seed;
	void (*write_row)(unsigned id);
} tables[] = {
	{"words", WORDS, 1, word_row},		 {"customer", CUSTOMERS, 3, customer_row},
	{"orders", ORDERS, 4, order_row},	 {"sales", SALES, 5, sale_row},
	{"sellers", SELLERS, 6, seller_row}, {"products", PRODUCTS, 7, product_row},
	{"bids", BIDS, 8, bid_row},
};

/* Keys from 1 to "keys".  Each is a number drawn with a density of x to the power of -skew, rounded. */
static int
write_zipf_keys(unsigned rows, unsigned keys, double skew)
{
	double span = 2.0 * keys + 1;

	while (rows-- > 0)
	{
		double share = (below(UINT32_MAX) + 0.5) / UINT32_MAX;
		double twice =
			skew == 1 ? pow(span, share) : pow(1 + share * (pow(span, 1 - skew) - 1), 1 / (1 - skew));

		printf("%u\n", (unsigned) fmin(floor((twice + 1) / 2), keys));
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Random strings of some lengths, in 26 Latin or 32 Cyrillic letters.  Each starts with its number from
 * "first". */
static int
write_strings(unsigned first, unsigned rows, unsigned shortest, unsigned longest, bool is_cyrillic)
{
	seed = (uint64_t) first << 32;
	for (unsigned id = first; id - first < rows; id++)
	{
		printf("%u\t", id);
		for (unsigned length = shortest + below(longest - shortest + 1); length > 0; length--)
		{
			unsigned letter = is_cyrillic ? 0x430 + below(32) : 'a' + below(26);

			if (is_cyrillic)
				putchar_unlocked((int) (0xC0 | letter >> 6));
			putchar_unlocked((int) (is_cyrillic ? 0x80 | (letter & 0x3F) : letter));
		}
		putchar_unlocked('\n');
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* An id, a reference to one, a kind, an amount and a word. */
static int
write_items(unsigned rows)
{
	for (unsigned id = 0; id < rows; id++)
	{
		unsigned reference = below(rows);
		unsigned kind = below(100);
		unsigned cents = below(1000000);

		printf("%u\t%u\t%u\t%u.%02u\t", id, reference, kind, cents / 100, cents % 100);
		for (unsigned length = 3 + below(18); length > 0; length--)
			putchar_unlocked((int) ('a' + below(26)));
		putchar_unlocked('\n');
	}
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* One of so many, with a chance in proportion to 1 / (its rank + "offset"). */
static unsigned
popular(unsigned count, double offset)
{
	double share = (below(UINT32_MAX) + 0.5) / UINT32_MAX;

	return (unsigned) fmin(offset * (pow(1 + count / offset, share) - 1), count - 1);
}

/* Reads the capitalised words of ASCII letters, in a random order. */
static unsigned
read_proper_names(char (*names)[NAME_SIZE])
{
	char line[256];
	unsigned count = 0;

	while (count < MAX_NAMES && fgets(line, sizeof(line), stdin))
	{
		size_t length = 1 + strspn(line + 1, "abcdefghijklmnopqrstuvwxyz");
		unsigned place;

		if (line[0] < 'A' || line[0] > 'Z' || line[length] != '\n' || length < 3 || length >= NAME_SIZE)
			continue;
		place = below(count + 1);
		memmove(names[count++], names[place], NAME_SIZE);
		snprintf(names[place], NAME_SIZE, "%.*s", (int) length, line);
	}
	return count;
}

typedef struct Names
{
	char all[MAX_NAMES][NAME_SIZE];
	unsigned count;
} Names;

static void
draw_name(const Names *names, char *name)
{
	const char *given = names->all[popular(GIVEN_NAMES, GIVEN_OFFSET)];

	sprintf(name, "%s %s", given,
			names->all[GIVEN_NAMES + popular(names->count - GIVEN_NAMES, SURNAME_OFFSET)]);
}

/* Three in so many have a letter dropped, replaced or added. */
static void
write_mistyped(const char *text, unsigned rarity)
{
	unsigned typo = below(rarity);
	int place = (int) below(strlen(text));
	char letter[2] = {(char) (typo == 0 ? 0 : 'a' + below(26))};

	if (typo < 3)
		printf("\t%.*s%s%s", place, text, letter, text + place + (typo < 2));
	else
		printf("\t%s", text);
}

/* A tenth have a typo. */
static void
name_row(const Names *names, unsigned id)
{
	char name[2 * NAME_SIZE];

	draw_name(names, name);
	printf("%u", id);
	write_mistyped(name, 30);
}

/* Each tenth is an earlier person, with a typo in the name and half the time in the address. */
static void
person_row(const Names *names, unsigned id)
{
	char name[2 * NAME_SIZE];
	char address[2 * NAME_SIZE];
	bool is_repeat = id % 10 == 9;
	unsigned house;

	seed = (uint64_t) id << 32;
	if (is_repeat)
		seed = (uint64_t) below(id / 10 + 1) * 10 << 32;
	draw_name(names, name);
	house = 1 + popular(HOUSES, GIVEN_OFFSET);
	sprintf(address, "%u %s street", house, names->all[names->count - 1 - popular(STREETS, STREETS / 10.0)]);
	seed = ((uint64_t) id << 32) + (1U << 31);
	printf("%u", id);
	write_mistyped(name, is_repeat ? 3 : UINT32_MAX);
	write_mistyped(address, is_repeat ? 6 : UINT32_MAX);
}

/* Names come from a word list on the standard input. */
static int
write_people(unsigned first, unsigned rows, void (*write_row)(const Names *, unsigned))
{
	static Names names;

	names.count = read_proper_names(names.all);
	for (unsigned id = first; id - first < rows && names.count > GIVEN_NAMES; id++)
	{
		write_row(&names, id);
		putchar_unlocked('\n');
	}
	return names.count > GIVEN_NAMES && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static unsigned
number(const char *text)
{
	return strtoul(text, NULL, 10);
}

int
main(int argc, char **argv)
{
	if (argc == 5 && strcmp(argv[1], "zipf") == 0)
		return write_zipf_keys(number(argv[2]), number(argv[3]), strtod(argv[4], NULL));
	if (argc == 3 && strcmp(argv[1], "items") == 0)
		return write_items(number(argv[2]));
	if (argc == 3 && strcmp(argv[1], "names") == 0)
		return write_people(1, number(argv[2]), name_row);
	if (argc == 4 && strcmp(argv[1], "people") == 0)
		return write_people(number(argv[2]), number(argv[3]), person_row);
	if (argc == 6 && (strcmp(argv[1], "latin") == 0 || strcmp(argv[1], "cyrillic") == 0))
		return write_strings(number(argv[2]), number(argv[3]), number(argv[4]), number(argv[5]),
							 argv[1][0] == 'c');
	for (size_t i = 0; argc == 3 && i < sizeof(tables) / sizeof(tables[0]); i++)
	{
		if (strcmp(argv[1], tables[i].name) != 0)
			continue;
		seed = (uint64_t) tables[i].seed << 32;
		scale = strtod(argv[2], NULL);
		for (unsigned id = 1; id <= scaled(tables[i].rows); id++)
			tables[i].write_row(id);
		return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	fprintf(stderr,
			"usage: %s TABLE SCALE | zipf ROWS KEYS SKEW | items|names ROWS | people FIRST ROWS | "
			"latin|cyrillic FIRST ROWS SHORTEST "
			"LONGEST\n",
			argv[0]);
	return 2;
}
