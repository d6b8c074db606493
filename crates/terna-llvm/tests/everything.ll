; Syntax of every kind, for a round trip.
source_filename = "everything.c"
target datalayout = "e-m:e-p270:32:32-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
module asm "nop"

%struct.pair = type { i8, i64, [3 x <{ i8, i16 }>] }
%"class.std::thing" = type opaque
$inline = comdat any

@table = internal constant [2 x ptr] [ptr blockaddress(@dispatch, %left), ptr blockaddress(@dispatch, %2)]
@"odd name" = global %struct.pair zeroinitializer, section "data;}", align 8
@alias = alias i8, ptr @"odd name"

declare i32 @may_throw(i32)
declare i32 @personality(...)
declare void @llvm.assume(i1)

define linkonce_odr i64 @inline(ptr noundef %p, i32 %i, <4 x float> %v) #0 comdat {
entry:
  %slot = alloca { i32, ptr }, align 8
  %field = getelementptr inbounds nuw %struct.pair, ptr %p, i64 1, i32 2, i32 %i, i32 1
  %short = load i16, ptr %field, align 1, !range !{i16 0, i16 9}, !noundef !{}
  %shared = load atomic volatile i32, ptr getelementptr inbounds (i8, ptr @"odd name", i64 8) syncscope("singlethread") acquire, align 4
  %old = atomicrmw volatile add ptr %p, i32 1 seq_cst, align 4
  %pair = cmpxchg weak ptr %p, i32 %old, i32 0 acq_rel monotonic, align 4
  fence release
  %won = extractvalue { i32, i1 } %pair, 1
  %"a b" = zext nneg i16 %short to i64
  %odd = or disjoint i64 %"a b", 1
  %ratio = sdiv exact i64 %odd, %"a b"
  %lane = extractelement <4 x float> %v, i32 0
  %less = fcmp nnan ueq float %lane, 0x7FF8000020000000
  %both = select i1 %less, i1 %won, i1 false, !prof !0
  %frozen = freeze i1 %both
  %size = tail call nnan noundef float @llvm.fabs.f32(float %lane)
  %wide = fpext float %size to x86_fp80
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 16) ]
  call void asm sideeffect "# $0 }", "r"(i64 %ratio)
  store float -1.500000e+00, ptr %slot, align 4, !nontemporal !1
  switch i32 %shared, label %done [
    i32 1, label %done
    i32 2, label %other
  ], !prof !2

other:
  br i1 %frozen, label %done, label %trap, !unpredictable !{}

trap:
  unreachable

done:
  %r = phi i64 [ poison, %entry ], [ poison, %entry ], [ add (i64 ptrtoint (ptr @alias to i64), i64 1), %other ]
  %f = phi nnan x86_fp80 [ %wide, %entry ], [ %wide, %entry ], [ 0xK3FFF8000000000000000, %other ]
  ret i64 %r
}

define i32 @dispatch(i64) {
  br label %jump
2:
  br label %left
left:
  ret i32 1
jump:
  %3 = getelementptr [2 x ptr], ptr @table, i64 0, i64 %0
  %4 = load ptr, ptr %3
  indirectbr ptr %4, [label %left, label %2]
}

define i32 @catcher(i32 %x) personality ptr @personality {
  %y = invoke i32 @may_throw(i32 %x)
          to label %next unwind label %pad
next:
  invoke void @typed() to label %done unwind label %pad
pad:
  %seen = phi i32 [ 0, %0 ], [ %y, %next ]
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr null
  resume { ptr, i32 } %caught
done:
  ret i32 %y

  uselistorder i32 %y, { 1, 0 }
}

define void @typed() { add i32 1, 2 /* no name */ call i32 @may_throw(i32 %1) ret void }

uselistorder ptr @may_throw, { 1, 0 }

attributes #0 = { nounwind memory(argmem: readwrite) "target-cpu"="x86-64-v3" }

!0 = !{!"branch_weights", i32 1, i32 5}
!1 = !{i32 1}
!2 = !{!"branch_weights", i32 1, i32 2, i32 3}
