//! A query engine's inner loop, compiled at run time from a query's syntax tree:
//!
//! ```sql
//! SELECT SUM(CASE WHEN quantity >= 40 THEN price * 8 / 10
//!                 WHEN quantity >= 10 THEN price * 9 / 10
//!                 ELSE price END),
//!        MAX(price), COUNT(*)
//! FROM orders WHERE region = 3 AND price > 500
//! ```

use std::error::Error;
use std::time::Instant;

use terna::builder::{Builder, Expr, Slice};
use terna::kernel::{Argument, DType, Options};

enum Sql {
    Column(usize),
    Literal(i32),
    Binary(Box<Sql>, &'static str, Box<Sql>),
    Case(Vec<(Sql, Sql)>, Box<Sql>),
}
use Sql::{Case, Column, Literal};

enum Aggregate {
    Sum(Sql),
    Max(Sql),
    Count,
}

impl Sql {
    fn op(self, operator: &'static str, other: Sql) -> Sql {
        Sql::Binary(self.into(), operator, other.into())
    }

    /// The code for this expression, on one row.
    fn build<'f>(&self, f: &'f Builder, row: &[Expr<'f>]) -> Expr<'f> {
        match self {
            Column(column) => row[*column],
            Literal(value) => f.constant(DType::I32, *value),
            Case(arms, otherwise) => {
                arms.iter().rfold(otherwise.build(f, row), |rest, (when, then)| {
                    when.build(f, row).select(then.build(f, row), rest)
                })
            }
            Sql::Binary(a, operator, b) => {
                let (a, b) = (a.build(f, row), b.build(f, row));
                match *operator {
                    "*" => a * b,
                    "/" => a / b,
                    "=" => a.eq(b),
                    ">" => a.gt(b),
                    ">=" => a.ge(b),
                    "AND" => a & b,
                    _ => panic!("there is no operator {operator}"),
                }
            }
        }
    }
}

/// A function of a table's columns, which returns the aggregates of the rows that pass `filter`.
fn build(columns: usize, aggregates: &[Aggregate], filter: &Sql) -> Builder {
    let f = Builder::new("query");
    let columns: Vec<Slice<'_>> = (0..columns).map(|_| f.slice(DType::I32)).collect();
    let totals = Vec::from_iter(aggregates.iter().map(|aggregate| match aggregate {
        Aggregate::Max(_) => f.variable(i32::MIN),
        Aggregate::Sum(_) | Aggregate::Count => f.variable(0_i64),
    }));
    f.for_range(0, columns[0].len(), |i| {
        let row: Vec<Expr<'_>> = columns.iter().map(|column| column.get(i)).collect();
        f.when(filter.build(&f, &row), || {
            for (aggregate, total) in aggregates.iter().zip(&totals) {
                total.set(match aggregate {
                    Aggregate::Sum(value) => total.get() + value.build(&f, &row).cast(DType::I64),
                    Aggregate::Max(value) => total.get().max(value.build(&f, &row)),
                    Aggregate::Count => total.get() + 1,
                });
            }
        });
    });
    f.ret(&Vec::from_iter(totals.iter().map(|total| total.get())));
    f
}

fn main() -> Result<(), Box<dyn Error>> {
    let (region, quantity, price) = (|| Column(0), || Column(1), || Column(2));
    let discount = |least, tenths| {
        (quantity().op(">=", Literal(least)), price().op("*", Literal(tenths)).op("/", Literal(10)))
    };
    let revenue = Case(vec![discount(40, 8), discount(10, 9)], price().into());
    let aggregates = [Aggregate::Sum(revenue), Aggregate::Max(price()), Aggregate::Count];
    let filter = region().op("=", Literal(3)).op("AND", price().op(">", Literal(500)));

    let start = Instant::now();
    let function = build(3, &aggregates, &filter);
    let query = function.compile(&Options::default())?;
    println!("built and compiled in {:.1?}", start.elapsed());
    println!("{}\n", function.explain(&Options::default())?);

    let mut random = fastrand::Rng::with_seed(1);
    let table =
        [5, 50, 2000].map(|limit| Vec::from_iter((0..1_000_000).map(|_| random.i32(0..limit))));
    let start = Instant::now();
    let result = query.call(&mut table.each_ref().map(|column| Argument::from(&column[..])))?;
    let result = Vec::from_iter(result.items().iter().filter_map(|total| total.get::<i64>()));
    println!("{result:?} in {:.1?}", start.elapsed());

    let start = Instant::now();
    let mut expected = [0, i32::MIN.into(), 0];
    for ((&region, &quantity), &price) in table[0].iter().zip(&table[1]).zip(&table[2]) {
        if region == 3 && price > 500 {
            let tenths = if quantity >= 40 { 8 } else { 10 - i32::from(quantity >= 10) };
            let [sum, max, count] = expected;
            expected = [sum + i64::from(price * tenths / 10), max.max(price.into()), count + 1];
        }
    }
    println!("{expected:?} in {:.1?}, by the same loop in Rust", start.elapsed());
    assert_eq!(result, expected);
    Ok(())
}

#[test]
fn agrees_with_rust() {
    main().unwrap();
}
