//! A tensor compiler's index arithmetic: a matrix is split into tiles, its loops are fused, and
//! the simplifier removes the divisions and the guards that this leaves behind.
//!
//!     cargo run --package terna-expr --example tiled_indices

use terna_expr::{Context, Error, Expr, Verdict};

const TILE: i32 = 16;

/// Declares a loop of `extent` trips, and gives its counter.
fn counter(context: &mut Context, name: &str, extent: impl Into<Expr>) -> Result<Expr, Error> {
    let counter = Expr::var(name);
    context.assume(&counter.ge(0).and(counter.lt(extent)))?;
    Ok(counter)
}

/// The lines that describe the loop nest's one access.
fn lower(context: &mut Context) -> Result<Vec<String>, Error> {
    let (rows, columns) = (Expr::var("rows"), Expr::var("columns"));
    let row = counter(context, "row", &rows)?;
    let tile = counter(context, "tile", (&columns + (TILE - 1)) / TILE)?;
    let lane = counter(context, "lane", TILE)?;

    // The schedule splits the columns, and a reshape has flattened the matrix.
    let column = &tile * TILE + &lane;
    let flat = &row * &columns + &column;
    let guard = column.lt(&columns);
    let mut lines = vec![format!("tile of the column: {}", context.simplify(&(&column / TILE))?)];
    lines.push(match context.prove(&guard)? {
        Verdict::True => "no guard is needed".into(),
        _ => format!("guard: {}", context.simplify(&guard)?),
    });

    // Inside the guard, unflattening needs no division.
    context.scoped(|context| {
        context.assume(&guard)?;
        lines.push(format!("row: {}", context.simplify(&(&flat / &columns))?));
        lines.push(format!("column: {}", context.simplify(&(&flat % &columns))?));
        lines.push(format!("in bounds: {}", context.prove(&flat.lt(&rows * &columns))?));
        Ok::<_, Error>(())
    })?;
    lines.push(format!("byte offset in the tile: {}", context.bounds(&(&column % TILE * 4))?));
    Ok(lines)
}

fn main() -> Result<(), Error> {
    let mut context = Context::new();
    println!("For any number of columns:\n  {}", context.scoped(lower)?.join("\n  "));
    context.assume(&(Expr::var("columns") % TILE).eq(0))?;
    println!("For a multiple of {TILE}:\n  {}", lower(&mut context)?.join("\n  "));
    Ok(())
}

#[test]
fn divisions_and_needless_guards_go() -> Result<(), Error> {
    let mut context = Context::new();
    let lines = context.scoped(lower)?;
    let expected = [
        "tile of the column: tile",
        "guard: lane + tile*16 < columns",
        "row: row",
        "column: lane + tile*16",
        "in bounds: true",
        "byte offset in the tile: [0, 60], 0 mod 4",
    ];
    assert_eq!(lines, expected);
    context.assume(&"columns % 16 == 0".parse()?)?;
    assert_eq!(lower(&mut context)?[1], "no guard is needed");
    Ok(())
}
