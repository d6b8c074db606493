//! Finds integers that satisfy linear inequalities, by Pugh's Omega test.
//!
//! Fourier-Motzkin elimination gives the real shadow, which has a solution if the system has one.
//! If that solution does not extend to the eliminated variable, the dark shadow and then the thin
//! slices between the two shadows are tried.

use smallvec::SmallVec;

use crate::facts::gcd;

/// The work allowed ran out, or a number grew too large.
pub(super) struct GaveUp;

type Solution = Result<Option<Vec<i64>>, GaveUp>;

const MAX_ROWS: usize = 250;

/// Rows that each say `row[0] + row[1]*x[1] + row[2]*x[2] + ... <= 0`. In a solution `x[0]` is 1.
#[derive(Clone)]
pub(super) struct System {
    width: usize,
    cells: Vec<i64>,
    /// Whether two rows may be opposites.
    may_have_equation: bool,
}

fn checked(value: i128) -> Result<i64, GaveUp> {
    i64::try_from(value).ok().filter(|&value| value != i64::MIN).ok_or(GaveUp)
}

impl System {
    pub fn new(variables: usize) -> System {
        System {
            width: variables + 1,
            cells: Vec::with_capacity(16 * (variables + 1)),
            may_have_equation: false,
        }
    }

    fn rows(&self) -> impl Iterator<Item = &[i64]> + Clone {
        self.cells.chunks_exact(self.width)
    }

    /// Adds a row, unless one as strong is there. Gives `false` if it can never hold.
    pub fn add(&mut self, row: &mut [i64]) -> bool {
        let content = row[1..].iter().fold(0, |content, &factor| {
            if content == 1 || factor == 0 { content } else { gcd(factor, content) }
        });
        if content == 0 {
            return row[0] <= 0;
        }
        if content > 1 {
            row[1..].iter_mut().for_each(|factor| *factor /= content);
            row[0] = -(-row[0]).div_euclid(content);
        }
        let parallel = |other: &[i64], sign: i64| {
            other[1..].iter().zip(&row[1..]).all(|(&a, &b)| a == b * sign)
        };
        let lead = 1 + row[1..].iter().take_while(|&&factor| factor == 0).count();
        let mut is_new = true;
        for other in self.cells.chunks_exact_mut(self.width) {
            if other[lead] == row[lead] && parallel(other, 1) {
                (other[0], is_new) = (other[0].max(row[0]), false);
            } else if other[lead] == -row[lead] && parallel(other, -1) {
                match other[0].saturating_add(row[0]) {
                    1.. => return false,
                    0 => self.may_have_equation = true,
                    _ => {}
                }
            }
        }
        if is_new {
            self.cells.extend_from_slice(row);
        }
        true
    }

    /// A solution, or `None` if there is none. The work done is taken from `fuel`.
    pub fn solve(&self, fuel: &mut u32) -> Solution {
        let rows = self.cells.len() / self.width;
        *fuel = fuel.saturating_sub((1 + rows * rows.div_ceil(16)) as u32);
        if *fuel == 0 || rows > MAX_ROWS {
            return Err(GaveUp);
        }
        if self.cells.is_empty() {
            let mut origin = vec![0; self.width];
            origin[0] = 1;
            return Ok(Some(origin));
        }
        let is_equation = |row: &&[i64]| {
            let lead = row.iter().rposition(|&factor| factor != 0).unwrap_or(0);
            let mut alike = self.rows().filter(|other| other[lead] == -row[lead]);
            alike.any(|other| other.iter().zip(*row).all(|(&a, &b)| a == -b))
        };
        let (column, equation) =
            match self.rows().filter(|_| self.may_have_equation).find(is_equation) {
                Some(row) => {
                    let least = (1..self.width)
                        .filter(|&column| row[column] != 0)
                        .min_by_key(|&column| row[column].abs());
                    let column = least.ok_or(GaveUp)?;
                    if row[column].abs() > 1 {
                        return self.reduce_equation(row, column, fuel);
                    }
                    (column, Some(row))
                }
                None => (self.cheapest_column().ok_or(GaveUp)?, None),
            };
        for dark in [false, true] {
            match self
                .shadow(column, equation, dark)?
                .map_or(Ok(None), |shadow| shadow.solve(fuel))?
            {
                None if !dark => return Ok(None),
                None => {}
                Some(solution) => {
                    if let Some(solution) = self.extend(solution, column)? {
                        return Ok(Some(solution));
                    }
                }
            }
        }
        self.search_slices(column, fuel)
    }

    /// The column whose elimination adds the fewest rows, among those that lose no precision if
    /// there are any.
    fn cheapest_column(&self) -> Option<usize> {
        // For each column and sign, how many factors there are, and how many of them exceed 1.
        let mut tallies = SmallVec::<[[[i32; 2]; 2]; 32]>::from_elem([[0; 2]; 2], self.width);
        for row in self.rows() {
            for (tally, &factor) in tallies.iter_mut().zip(row).filter(|cell| *cell.1 != 0) {
                let [all, steep] = &mut tally[usize::from(factor > 0)];
                (*all, *steep) = (*all + 1, *steep + i32::from(factor.abs() > 1));
            }
        }
        let price = |&column: &usize| {
            let [[lower, steep_lower], [upper, steep_upper]] = tallies[column];
            (steep_lower > 0 && steep_upper > 0, lower * upper - lower - upper)
        };
        (1..self.width).filter(|&column| tallies[column] != [[0; 2]; 2]).min_by_key(price)
    }

    /// The system without the column, or `None` if that plainly has no solution.
    fn shadow(
        &self,
        column: usize,
        equation: Option<&[i64]>,
        dark: bool,
    ) -> Result<Option<System>, GaveUp> {
        let cells = Vec::with_capacity(self.cells.len() + 2 * self.width);
        let mut shadow = System { width: self.width, cells, may_have_equation: equation.is_some() };
        let [mut lowers, mut uppers] = [(); 2].map(|()| SmallVec::<[&[i64]; 8]>::new());
        for row in self.rows() {
            match row[column] {
                ..0 => lowers.push(row),
                0 => shadow.cells.extend_from_slice(row),
                _ => uppers.push(row),
            }
        }
        let defines = |row: &[i64]| {
            equation.is_none_or(|equation| {
                row.iter().zip(equation).all(|(&a, &b)| a == b * row[column] * equation[column])
            })
        };
        let mut combined = SmallVec::<[i64; 32]>::from_elem(0, self.width);
        for lower in lowers {
            for &upper in &uppers {
                let (a, b) = (i128::from(upper[column]), i128::from(-lower[column]));
                if !(b == 1 && defines(lower) || a == 1 && defines(upper) || equation.is_none()) {
                    continue;
                }
                for ((cell, &low), &up) in combined.iter_mut().zip(lower).zip(upper) {
                    *cell = checked(a * i128::from(low) + b * i128::from(up))?;
                }
                if dark {
                    combined[0] = checked(i128::from(combined[0]) + (a - 1) * (b - 1))?;
                }
                if !shadow.add(&mut combined) {
                    return Ok(None);
                }
            }
            if shadow.cells.len() > MAX_ROWS * self.width {
                return Err(GaveUp);
            }
        }
        Ok(Some(shadow))
    }

    /// Gives the column the value nearest zero that suits the other columns' values.
    fn extend(&self, mut solution: Vec<i64>, column: usize) -> Solution {
        solution[column] = 0;
        let (mut least, mut most) = (i64::MIN, i64::MAX);
        for row in self.rows().filter(|row| row[column] != 0) {
            let products = row.iter().zip(&solution).map(|(&a, &x)| i128::from(a) * i128::from(x));
            let room =
                (-checked(products.fold(0, i128::saturating_add))?).div_euclid(row[column].abs());
            if row[column] > 0 { most = most.min(room) } else { least = least.max(-room) }
        }
        Ok((least <= most).then(|| {
            solution[column] = 0.clamp(least, most);
            solution
        }))
    }

    /// Any solution outside the dark shadow lies close above one of the column's lower bounds.
    fn search_slices(&self, column: usize, fuel: &mut u32) -> Solution {
        let steepest = i128::from(self.rows().map(|row| row[column]).max().unwrap_or(1));
        for lower in self.rows().filter(|row| row[column] < 0) {
            let factor = i128::from(-lower[column]);
            for gap in 0..=(steepest * factor - steepest - factor).div_euclid(steepest) {
                *fuel = fuel.checked_sub(1).ok_or(GaveUp)?;
                let (mut slice, mut row) = (self.clone(), lower.to_vec());
                row[0] = checked(i128::from(row[0]) + gap)?;
                let mut opposite: Vec<_> = row.iter().map(|cell| -cell).collect();
                if slice.add(&mut row)
                    && slice.add(&mut opposite)
                    && let Some(solution) = slice.solve(fuel)?
                {
                    return Ok(Some(solution));
                }
            }
        }
        Ok(None)
    }

    /// Changes variables, as in Euclid's algorithm, so that the equation's factors shrink.
    fn reduce_equation(&self, equation: &[i64], column: usize, fuel: &mut u32) -> Solution {
        let times = |other: usize| {
            if other == 0 || other == column {
                0
            } else {
                i128::from(equation[other].div_euclid(equation[column]))
            }
        };
        let mut changed = self.clone();
        for row in changed.cells.chunks_exact_mut(self.width) {
            for other in 1..self.width {
                row[other] =
                    checked(i128::from(row[other]) - times(other) * i128::from(row[column]))?;
            }
        }
        let Some(mut solution) = changed.solve(fuel)? else { return Ok(None) };
        let moved = (1..self.width).map(|other| times(other) * i128::from(solution[other]));
        solution[column] = checked(moved.fold(solution[column].into(), i128::saturating_sub))?;
        Ok(Some(solution))
    }
}
