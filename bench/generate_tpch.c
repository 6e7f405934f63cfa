/*
 * generate_tpch.c
 *		Writes a part of a table that is shaped like one of TPC-H's, in COPY's text format.
 *
 * The sizes and the distributions follow that specification, for the columns that
 * tpch.py reads.  Each key seeds its own row, so parts can be written side by side.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "generator.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(array) ((array)[below(LENGTH(array))])

/* For each unit of the scale factor. */
#define SUPPLIERS 10000
#define PARTS 200000
#define CUSTOMERS 150000
#define ORDERS 1500000

#define REGIONS 5
#define NATIONS 25
#define MOST_LINES 7

/* Days count from 1992-01-01.  Today is 1995-06-17. */
#define FIRST_SECOND 694224000
#define ORDER_DAYS 2406
#define TODAY 1263
#define DAYS 2558

typedef struct Line
{
	unsigned part;
	unsigned quantity;
	unsigned cents;
	unsigned discount; /* per cent, as is the tax */
	unsigned tax;
} Line;

typedef struct Order
{
	unsigned day;
	unsigned nlines;
	Line lines[MOST_LINES];
} Order;

static char dates[DAYS][sizeof("1992-01-01")];

static void
region_row(unsigned key)
{
	static const char *const names[REGIONS] = {"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"};

	printf("%u\t%s\n", key, names[key - 1]);
}

static void
nation_row(unsigned key)
{
	printf("%u\tNATION %02u\t%u\n", key, key, 1 + key % REGIONS);
}

static void
supplier_row(unsigned key)
{
	printf("%u\t%u\n", key, 1 + below(NATIONS));
}

static void
part_row(unsigned key)
{
	static const char *const sizes[] = {"STANDARD", "SMALL", "MEDIUM", "LARGE", "ECONOMY", "PROMO"};
	static const char *const finishes[] = {"ANODIZED", "BURNISHED", "PLATED", "POLISHED", "BRUSHED"};
	static const char *const metals[] = {"TIN", "NICKEL", "BRASS", "STEEL", "COPPER"};

	printf("%u\t%s", key, ONE_OF(sizes));
	printf(" %s", ONE_OF(finishes));
	printf(" %s\n", ONE_OF(metals));
}

static void
put_letters(unsigned shortest, unsigned longest, char end)
{
	for (unsigned length = shortest + below(longest - shortest + 1); length > 0; length--)
		putchar_unlocked((int) ('a' + below(26)));
	putchar_unlocked(end);
}

static void
customer_row(unsigned key)
{
	static const char *const segments[] = {"AUTOMOBILE", "BUILDING", "FURNITURE", "MACHINERY", "HOUSEHOLD"};
	unsigned nation = 1 + below(NATIONS);

	printf("%u\tCustomer#%09u\t%u\t%.2f", key, key, nation, below(1099999) / 100.0 - 999.99);
	printf("\t%s", ONE_OF(segments));
	printf("\t%u-%03u", 9 + nation, below(1000));
	printf("-%07u\t", below(10000000));
	put_letters(10, 40, '\t');
	put_letters(29, 116, '\n');
}

/* What an order's row and those of its lines agree on. */
static Order
draw_order(void)
{
	Order order = {.day = below(ORDER_DAYS)};

	order.nlines = 1 + below(MOST_LINES);
	for (Line *line = order.lines; line < order.lines + order.nlines; line++)
	{
		line->part = 1 + below(scaled(PARTS));
		line->quantity = 1 + below(50);
		line->cents = line->quantity * (90000 + line->part / 10 % 20001 + line->part % 1000 * 100);
		line->discount = below(11);
		line->tax = below(9);
	}
	return order;
}

static void
order_row(unsigned key)
{
	static const char *const priorities[] = {"1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"};
	Order order = draw_order();
	unsigned customer = 1 + below(scaled(CUSTOMERS));
	unsigned cents = 0;

	for (const Line *line = order.lines; line < order.lines + order.nlines; line++)
		cents += (uint64_t) line->cents * (100 - line->discount) * (100 + line->tax) / 10000;

	/* A third of the customers order nothing. */
	customer -= customer % 3 == 0 ? 1 + below(2) : 0;
	printf("%u\t%u\t%u.%02u\t%s\t%s\t0\n", key, customer, cents / 100, cents % 100, dates[order.day],
		   ONE_OF(priorities));
}

static void
line_rows(unsigned key)
{
	static const char *const modes[] = {"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"};
	Order order = draw_order();

	for (const Line *line = order.lines; line < order.lines + order.nlines; line++)
	{
		unsigned supplier = 1 + below(scaled(SUPPLIERS));
		unsigned shipped = order.day + 1 + below(121);
		unsigned promised = order.day + 30 + below(61);
		unsigned received = shipped + 1 + below(30);
		int returned = received > TODAY ? 'N' : "RA"[below(2)];

		printf("%u\t%u\t%u\t%u\t%u.%02u\t0.%02u\t0.%02u\t%c\t%c\t%s\t%s\t%s\t%s\n", key, line->part, supplier,
			   line->quantity, line->cents / 100, line->cents % 100, line->discount, line->tax, returned,
			   shipped > TODAY ? 'O' : 'F', dates[shipped], dates[promised], dates[received], ONE_OF(modes));
	}
}

static const struct
{
	const char *name;
	unsigned keys;
	unsigned seed;
	void (*write_rows)(unsigned key);
} tables[] = {
	{"region", REGIONS, 1, region_row},		  {"nation", NATIONS, 2, nation_row},
	{"supplier", SUPPLIERS, 3, supplier_row}, {"part", PARTS, 4, part_row},
	{"customer", CUSTOMERS, 5, customer_row}, {"orders", ORDERS, 6, order_row},
	{"lineitem", ORDERS, 6, line_rows},
};

int
main(int argc, char **argv)
{
	for (time_t day = 0; day < DAYS; day++)
		strftime(dates[day], sizeof(dates[day]), "%F", gmtime(&(time_t){FIRST_SECOND + day * 86400}));
	for (size_t i = 0; (argc == 3 || argc == 5) && i < LENGTH(tables); i++)
	{
		uint64_t part = argc == 5 ? strtoul(argv[3], NULL, 10) : 0;
		uint64_t parts = argc == 5 ? strtoul(argv[4], NULL, 10) : 1;
		uint64_t keys;

		if (strcmp(argv[1], tables[i].name) != 0 || part >= parts)
			continue;
		scale = strtod(argv[2], NULL);
		keys = tables[i].keys > NATIONS ? scaled(tables[i].keys) : tables[i].keys;
		for (uint64_t key = keys * part / parts + 1; key <= keys * (part + 1) / parts; key++)
		{
			seed = key << 8 | tables[i].seed;
			tables[i].write_rows(key);
		}
		return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	fprintf(stderr, "usage: %s TABLE FACTOR [PART PARTS]\n", argv[0]);
	return 2;
}
