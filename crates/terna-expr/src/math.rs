//! The library functions on floats. The evaluator and compiled code call the same routines.

/// The code behind a [`Math`] function. Narrower floats are widened, and the result rounded.
#[derive(Clone, Copy, Debug)]
pub enum Routine {
    /// A function of one float.
    Unary(extern "C" fn(f64) -> f64),
    /// A function of two.
    Binary(extern "C" fn(f64, f64) -> f64),
}

macro_rules! library {
    ($($variant:ident $name:literal $arity:ident($($arg:ident),+) $body:expr;)*) => {
        /// A float function that has no instruction of its own, named as in C.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Math {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Math {
            /// Every function.
            pub const ALL: &[Math] = &[$(Math::$variant),*];

            /// The name in C.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Math::$variant => $name,)*
                }
            }

            /// The code that computes it.
            pub fn routine(self) -> Routine {
                match self {
                    $(Math::$variant => {
                        extern "C" fn routine($($arg: f64),+) -> f64 {
                            $body
                        }
                        Routine::$arity(routine)
                    })*
                }
            }
        }
    };
}

library! {
    Exp "exp" Unary(x) x.exp();
    Exp2 "exp2" Unary(x) x.exp2();
    Expm1 "expm1" Unary(x) x.exp_m1();
    Log "log" Unary(x) x.ln();
    Log2 "log2" Unary(x) x.log2();
    Log10 "log10" Unary(x) x.log10();
    Log1p "log1p" Unary(x) x.ln_1p();
    Cbrt "cbrt" Unary(x) x.cbrt();
    Sin "sin" Unary(x) x.sin();
    Cos "cos" Unary(x) x.cos();
    Tan "tan" Unary(x) x.tan();
    Asin "asin" Unary(x) x.asin();
    Acos "acos" Unary(x) x.acos();
    Atan "atan" Unary(x) x.atan();
    Sinh "sinh" Unary(x) x.sinh();
    Cosh "cosh" Unary(x) x.cosh();
    Tanh "tanh" Unary(x) x.tanh();
    Asinh "asinh" Unary(x) libm::asinh(x);
    Acosh "acosh" Unary(x) libm::acosh(x);
    Atanh "atanh" Unary(x) libm::atanh(x);
    Erf "erf" Unary(x) libm::erf(x);
    Erfc "erfc" Unary(x) libm::erfc(x);
    Gamma "tgamma" Unary(x) libm::tgamma(x);
    LogGamma "lgamma" Unary(x) libm::lgamma(x);
    Pow "pow" Binary(x, y) x.powf(y);
    Atan2 "atan2" Binary(y, x) y.atan2(x);
    Hypot "hypot" Binary(x, y) x.hypot(y);
    Fmod "fmod" Binary(x, y) x % y;
}
