/* Fills, indexes, joins, updates and searches a database in memory, and prints the answers. */
#include <sqlite3.h>
#include <stdio.h>

static const char SCRIPT[] =
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, shop INT, item TEXT, price REAL, note TEXT);"
    "WITH RECURSIVE n(i, r) AS (SELECT 1, 7 UNION ALL"
    "  SELECT i + 1, (r * 1103515245 + 12345) % 2147483647 FROM n WHERE i < 120000)"
    "INSERT INTO sale SELECT i, r % 97, 'item ' || (r % 5003), (r % 100000) / 100.0,"
    "  json_object('size', r % 11, 'code', hex(r)) FROM n;"
    "CREATE INDEX by_item ON sale(item, price);"
    "CREATE TABLE shop AS SELECT shop AS id, 'region ' || (shop % 7) AS region FROM sale GROUP BY 1;"
    "ANALYZE;"
    "SELECT region, count(*), round(sum(price), 2), min(item), max(price)"
    "  FROM sale JOIN shop ON shop.id = sale.shop GROUP BY 1 ORDER BY 3;"
    "SELECT note ->> 'size', avg(price), count(DISTINCT item) FROM sale GROUP BY 1;"
    "SELECT id, rank() OVER (PARTITION BY shop ORDER BY price DESC, id) AS r FROM sale"
    "  ORDER BY r, id LIMIT 50;"
    "UPDATE sale SET price = price * 1.1, item = upper(item) WHERE id % 3 = 0;"
    "DELETE FROM sale WHERE item LIKE '%77%' OR note GLOB '*3333*';"
    "SELECT count(*), printf('%.3f', total(a.price - b.price)) FROM sale a JOIN sale b"
    "  ON a.item = b.item AND a.price > b.price WHERE a.shop < 20;"
    "SELECT date('2020-01-01', '+' || shop || ' days'), length(group_concat(item)) FROM sale"
    "  GROUP BY shop;"
    "VACUUM;"
    "PRAGMA integrity_check;";

static int print_row(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++) printf("%s%c", values[i], i + 1 < count ? '|' : '\n');
    return 0;
}

int main(void) {
    sqlite3 *database;
    char *error = "cannot open a database";
    if (sqlite3_open(":memory:", &database) || sqlite3_exec(database, SCRIPT, print_row, 0, &error)) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    return sqlite3_close(database);
}
