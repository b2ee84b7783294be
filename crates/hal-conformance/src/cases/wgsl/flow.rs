//! Control flow, and the order of evaluation.

use hal_core::{ErrorKind, Grid};

use super::{kernel, puts};
use crate::check::{Checked, refused, same};
use crate::context::Context;

cases! {
    a_local_is_lent_by_a_function_to_one_that_returns_early;
    if_and_else_chains;
    for_and_while;
    continue_runs_the_continuing_block;
    continuing_sees_the_bodys_values;
    nested_loops_break_one_at_a_time;
    switch_picks_one_clause;
    break_inside_switch_stays_in_the_loop;
    continue_inside_switch;
    return_from_inside_loops;
    logical_operators_short_circuit;
    operands_are_evaluated_left_to_right;
    an_assignment_evaluates_its_target_first_and_once;
    a_value_is_fixed_when_it_is_read;
    variables_start_again_in_each_iteration;
    loops_that_wrap_or_do_not_count;
    strided_loops_make_each_trip_up_to_their_types_ends;
    a_long_loop_runs_to_its_end;
    zeroing_and_copying_leave_loops_their_trips;
    a_thread_keeps_the_values_of_its_last_trip;
    a_hundred_branches_may_return_or_continue;
    a_hundred_branches_may_nest_across_calls;
    code_after_a_jump_is_not_run;
}

/// `next` counts its calls, from 1.
const NEXT: &str = "var<private> calls: u32; fn next() -> u32 { calls++; return calls; }";

fn if_and_else_chains(cx: &Context) -> Checked {
    let body = "for (var k = 0u; k < 4; k++) { if u(k) == 0 { put(10); } else if k == 1 { } else if k == 2 { put(30); } else { put(40); } }";
    puts(cx, "", body, &[10, 30, 40])
}

fn for_and_while(cx: &Context) -> Checked {
    let body = "
        for (var k = i(2); k >= -1; k--) { put(u32(k + 1)); }
        var n = u(40);
        while n > 1 { n /= 3; put(n); }
        for (; u(0) == 1;) { put(99); }";
    puts(cx, "", body, &[3, 2, 1, 0, 13, 4, 1])
}

fn continue_runs_the_continuing_block(cx: &Context) -> Checked {
    let body = "
        for (var k = 0u; k < u(5); k++) { if k % 2 == 1 { continue; } put(k); }
        var n = 0u;
        loop { if n == 1 { continue; } put(n); continuing { n++; put(50); break if n == u(3); } }";
    puts(cx, "", body, &[0, 2, 4, 0, 50, 50, 2, 50])
}

fn continuing_sees_the_bodys_values(cx: &Context) -> Checked {
    let body = "
        var all = array(1u, 2, 3, 4);
        var n = 0u;
        loop {
            let twice = vec2(2 * n, u(1));
            let place = &all[n];
            let last = n == u(2);
            if n == 1 { continue; }
            *place += 10;
            continuing { put(twice.x + *place); n += twice.y; break if last; }
        }";
    puts(cx, "", body, &[11, 4, 17])
}

fn nested_loops_break_one_at_a_time(cx: &Context) -> Checked {
    let body = "
        for (var a = 0u; a < u(4); a++) {
            if a == 1 { continue; }
            for (var b = 0u; ; b++) { if b == 1 { continue; } if b > a { break; } put(10 * a + b); }
            if a == 2 { break; }
        }";
    puts(cx, "", body, &[0, 20, 22])
}

fn switch_picks_one_clause(cx: &Context) -> Checked {
    let body = "
        for (var k = -1; k < 5; k++) {
            switch i(k) { case -1, 3: { put(1); } case 0: { } case 1, default, 2: { put(2); } }
        }
        switch u(0xffffffff) { default: { put(3); } case 0xffffffff: { put(4); } }
        switch u(1) { default: { put(5); } }";
    puts(cx, "", body, &[1, 2, 2, 1, 2, 4, 5])
}

fn break_inside_switch_stays_in_the_loop(cx: &Context) -> Checked {
    puts(
        cx,
        "",
        "for (var k = 0u; k < 3; k++) { switch u(k) { case 1: { if u(1) == 1 { break; } put(99); } default: { put(7); } } put(k); }",
        &[7, 0, 1, 7, 2],
    )
}

fn continue_inside_switch(cx: &Context) -> Checked {
    let body = "
        for (var k = 0u; k < 4; k++) {
            switch u(k) {
                case 0: { continue; }
                case 1, 2: { switch k { case 2: { continue; } default: { } } put(10); }
                default: { for (var j = 0u; j < 2; j++) { switch j { case 0: { continue; } default: { } } put(20); } }
            }
            put(k);
        }";
    puts(cx, "", body, &[10, 1, 20, 3])
}

fn return_from_inside_loops(cx: &Context) -> Checked {
    let declarations = "
        fn find(product: u32) -> vec2u {
            for (var a = 2u; a < 9; a++) { loop { switch product % a { case 0: { return vec2(a, product / a); } default: { } } break; } }
            return vec2(0u);
        }
        fn sign_of(x: i32) -> u32 { if x < 0 { return 1; } else { return 2; } }
        fn forever() -> u32 { loop { if u(1) == 1 { return 6; } } }";
    puts(
        cx,
        declarations,
        "put(find(u(35)).x); put(find(u(35)).y); put(find(u(11)).x); put(sign_of(i(-1))); put(forever());",
        &[5, 7, 0, 1, 6],
    )
}

fn logical_operators_short_circuit(cx: &Context) -> Checked {
    let body = "
        put(u32(u(0) == 1 && next() > 0)); put(u32(u(1) == 1 || next() > 0)); put(calls);
        put(u32(u(1) == 1 && next() > 5)); put(u32((u(0) == 1) & (next() > 0))); put(calls);
        while calls < 4 && next() > 0 { put(calls); }";
    puts(cx, NEXT, body, &[0, 1, 0, 0, 0, 2, 3, 4])
}

fn operands_are_evaluated_left_to_right(cx: &Context) -> Checked {
    let declarations = format!(
        "{NEXT} fn digits(a: u32, b: u32, c: u32) -> u32 {{ return 100 * a + 10 * b + c; }}"
    );
    let body = "put(digits(next(), next(), next())); put(next() * 10 + next()); let v = vec2(next(), next()); put(v.x); put(calls + next() + calls);";
    puts(cx, &declarations, body, &[123, 45, 6, 7 + 8 + 8])
}

fn an_assignment_evaluates_its_target_first_and_once(cx: &Context) -> Checked {
    let body = "var all: array<u32, 6>; all[next()] = next(); all[next()] += 5; all[next()]++; put(all[1]); put(all[3]); put(all[4]); put(calls);";
    puts(cx, NEXT, body, &[2, 5, 1, 4])
}

fn a_value_is_fixed_when_it_is_read(cx: &Context) -> Checked {
    let body = "
        var x = u(1); let before = x; x = 2; put(before);
        var v = vec3(u(1), 2, 3); v = v.zxy; put(v.x); put(v.y); put(v.z);
        var k = 0u; var all = array(5u, 6); let place = &all[k]; k = 1; put(*place);
        output[5] = 3; let old = output[5]; output[5] = 4; put(old);";
    puts(cx, "", body, &[1, 3, 1, 2, 5, 3])
}

fn variables_start_again_in_each_iteration(cx: &Context) -> Checked {
    let declarations = "fn fresh() -> u32 { var n: u32; n++; return n; }";
    let body = "
        for (var k = 0u; k < u(2); k++) {
            var plain: u32; var given = 5u; var many: array<u32, 100>; var pair: vec2u;
            plain++; given++; many[u(70)]++; pair.y++;
            put(plain); put(given); put(many[70]); put(pair.y); put(fresh());
        }";
    puts(cx, declarations, body, &[1, 6, 1, 1, 1, 1, 6, 1, 1, 1])
}

fn loops_that_wrap_or_do_not_count(cx: &Context) -> Checked {
    let body = "
        for (var k = u(0xfffffffe); k != 2; k += 2) { put(k); }
        for (var k = u(2); k < 3; k--) { put(k); }
        var steps = 0u;
        for (var n = u(27); n != 1; n = select(n / 2, 3 * n + 1, n % 2 == 1)) { steps++; }
        put(steps);
        let stride = u(0x60000000);
        let end = u(0xd0000000);
        for (var k = stride; k < end; k += stride) { put(k >> 28); }
        let low = u(0x70000000);
        for (var k = 0u; k < low; k += stride) { put(k >> 28); }";
    puts(cx, "", body, &[0xffff_fffe, 0, 2, 1, 0, 111, 6, 12, 2, 8, 0, 6])
}

/// Compilers lower the bounds of such loops, and make several trips at a time of those that read a buffer.
fn strided_loops_make_each_trip_up_to_their_types_ends(cx: &Context) -> Checked {
    const STEP: u32 = 24;
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var<storage> ranges: array<vec4u>;
         @group(0) @binding(1) var<storage> words: array<u32, 8>;
         @group(0) @binding(2) var<storage, read_write> out: array<vec4u>;
         @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {{
             let range = ranges[id.x];
             let signed = bitcast<vec4i>(range ^ vec4(0x80000000));
             var folds = vec4u();
             for (var k = range.x; k < range.y; k += {STEP}) {{ folds.x = 3 * folds.x + k + words[k % 8]; }}
             for (var k = range.x; k < range.y; k += range.z) {{ folds.y = 3 * folds.y + k + words[k % 8]; }}
             for (var k = signed.x; k < signed.y; k += i32(range.z)) {{
                 folds.z = 3 * folds.z + (u32(k) ^ 0x80000000) + words[k & 7];
             }}
             for (var k = signed.x; k <= signed.y; k += {STEP}) {{
                 folds.w = 3 * folds.w + (u32(k) ^ 0x80000000) + words[k & 7];
             }}
             out[id.x] = folds;
         }}"
    ))?;
    // Each has a start, a bound and a step. Some stop at the last number that they can reach.
    let mut ranges =
        vec![[0, 0, 1, 0], [7, 3, 1, 0], [0, 2, 1, 0], [0x9000_0000, 0x9000_0100, 0x5000_0000, 0]];
    for trips in 1..=7 {
        ranges.push([1, 1 + STEP * trips, STEP, 0]);
        ranges.push([5, 5 + trips, 1, 0]);
        ranges.push([u32::MAX - STEP * trips, u32::MAX - 1, STEP, 0]);
        ranges.push([u32::MAX - 7 - STEP * trips, u32::MAX - 8, 8, 0]);
    }
    let fold = |[start, bound, ..]: [u32; 4], step: u32, slack: u64| {
        let counters = std::iter::successors(Some(start), |k| Some(k.wrapping_add(step)));
        let trips = counters.take_while(|&k| u64::from(k) < u64::from(bound) + slack);
        trips.fold(0u32, |fold, k| fold.wrapping_mul(3).wrapping_add(k).wrapping_add(10 + k % 8))
    };
    let folds = |&range: &[u32; 4]| {
        [
            fold(range, STEP, 0),
            fold(range, range[2], 0),
            fold(range, range[2], 0),
            fold(range, STEP, 1),
        ]
    };
    let out = cx.zeros(4 * ranges.len())?;
    let words = cx.device.upload(&Vec::from_iter(10..18u32))?;
    cx.queue.launch(&kernel, Grid::groups(1), (&cx.device.upload(&ranges)?, &words, &out))?;
    same(&cx.queue.read(&out)?, &Vec::from_iter(ranges.iter().flat_map(folds)))
}

/// A driver that has a limit runs a loop just below it, and says so of one that passes it.
fn a_long_loop_runs_to_its_end(cx: &Context) -> Checked {
    let body = |trips: u32| {
        format!(
            "var x = 1u; let count = u({trips}); for (var k = 0u; k < count; k++) {{ x = (x * 3) ^ k; }} put(x);"
        )
    };
    let limit = cx.device.limits().max_loop_trips;
    let trips = limit.map_or(70_000, |limit| limit.saturating_sub(5));
    puts(cx, "", &body(trips), &[(0..trips).fold(1u32, |x, k| x.wrapping_mul(3) ^ k)])?;

    let Some(limit) = limit else { return Ok(()) };
    let cx = cx.reopened()?;
    let kernel = kernel(&cx, "", &body(limit.saturating_add(1)))?;
    let output = cx.zeros(1)?;
    cx.queue.launch(&kernel, Grid::groups(1), (&cx.zeros(1)?, &output))?;
    refused(cx.queue.read(&output), ErrorKind::DeviceLost, &limit.to_string())?;
    refused(cx.queue.read(&output), ErrorKind::DeviceLost, "max_loop_trips")
}

/// With a trip for each element, either would pass lavapipe's limit.
fn zeroing_and_copying_leave_loops_their_trips(cx: &Context) -> Checked {
    let has_limit = cx.device.limits().max_loop_trips.is_some();
    let (calls, copies) = if has_limit { (50_000, 1_000) } else { (3, 3) };
    let declarations = "
        struct Visits { flags: array<vec2u, 1100>, count: u32 }
        fn visit(at: u32) -> u32 {
            var seen: Visits;
            seen.flags[at % 1100].y += 1;
            seen.flags[at + 1100].y = 7;
            seen.count++;
            return seen.flags[at % 1100].y + seen.flags[(at + 1099) % 1100].y + seen.flags[0].x + seen.count;
        }";
    let body = format!(
        "var sum = 0u;
         for (var call = 0u; call < u({calls}); call++) {{ sum += visit(call); }}
         put(sum);
         var first: array<u32, 101>;
         for (var copy = 0u; copy < u({copies}); copy++) {{
             var second = first;
             second[u(100)]++;
             first = second;
         }}
         put(first[u(100)]);
         put(first[u(99)]);"
    );
    puts(cx, declarations, &body, &[2 * calls, copies, 0])
}

/// Runs `find(key)` on 64 threads, whose keys are the even numbers.
fn for_each_key(cx: &Context, declarations: &str, expected: impl Fn(u32) -> u32) -> Checked {
    let kernel = cx.kernel(&format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32, 64>;
         var<private> thread: u32;
         fn note() {{ out[thread]++; }}
         {declarations}
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) index: u32) {{
             thread = index;
             let found = find(2 * index);
             out[thread] += 1000 * found;
         }}"
    ))?;
    let out = cx.zeros(64)?;
    cx.queue.launch(&kernel, Grid::groups(1), &out)?;
    cx.expect(&out, &(0..64).map(|thread| expected(2 * thread)).collect::<Vec<_>>())
}

/// Its neighbours go on looping, which must not disturb what it has read.
fn a_thread_keeps_the_values_of_its_last_trip(cx: &Context) -> Checked {
    let declarations = "
        var<workgroup> tile: array<u32, 64>;
        fn find(key: u32) -> u32 {
            tile[thread] = key;
            workgroupBarrier();
            var last = 0u;
            var trip = 0u;
            loop {
                last = tile[(thread + trip) % 64];
                trip++;
                if trip > thread % 5 { break; }
            }
            return last;
        }";
    for_each_key(cx, declarations, |key| 1000 * ((key + 2 * (key / 2 % 5)) % 128))
}

/// Compilers nest the code that follows each of these, and lavapipe ignores branches past 80 levels.
fn a_hundred_branches_may_return_or_continue(cx: &Context) -> Checked {
    let each = |text: fn(u32) -> String| (0..100).map(text).collect::<Vec<_>>();
    let chain = each(|k| format!("if key == {k} {{ return {k} + 1; }}")).join(" else ");
    let cases = each(|k| format!("case {k}: {{ note(); return {k}; }}")).concat();
    let skips = each(|k| format!("if key + trip == {k} {{ continue; }} passed++;")).concat();
    let declarations = format!(
        "fn chain(key: u32) -> u32 {{ {chain} return 0; }}
         fn cases(key: u32) -> u32 {{ switch key {{ {cases} default: {{ }} }} return 500; }}
         fn find(key: u32) -> u32 {{
             var passed = 0u;
             for (var trip = 0u; trip <= key % 3; trip++) {{ {skips} }}
             return chain(key) + cases(key) + passed;
         }}"
    );
    for_each_key(cx, &declarations, |key| {
        let passed: u32 = (0..=key % 3).map(|trip| (key + trip).min(100)).sum();
        if key < 100 { 1 + 1000 * (2 * key + 1 + passed) } else { 1000 * (500 + passed) }
    })
}

fn a_hundred_branches_may_nest_across_calls(cx: &Context) -> Checked {
    let level =
        |k: u32| format!("fn f{k}(key: u32) {{ if key > {k} {{ note(); f{}(key); }} }}", k + 1);
    let levels: String = (0..100).map(level).collect();
    let declarations = format!(
        "{levels} fn f100(key: u32) {{ }} fn find(key: u32) -> u32 {{ f0(key); return 1; }}"
    );
    for_each_key(cx, &declarations, |key| 1000 + key.min(100))
}

fn code_after_a_jump_is_not_run(cx: &Context) -> Checked {
    let declarations = "fn early() -> u32 { { return 1; } return 2; }";
    let body = "
        loop { put(early()); if u(1) == 1 { break; } else { break; } put(98); continuing { put(97); } }
        for (var k = 0u; k < 2; k++) { put(k); continue; }";
    puts(cx, declarations, body, &[1, 0, 1])
}

fn a_local_is_lent_by_a_function_to_one_that_returns_early(cx: &Context) -> Checked {
    let functions = "
        fn raise(p: ptr<function, u32>) { if u(1) == 9 { return; } *p += 5; }
        fn lender(first: u32) -> u32 { var x = first; raise(&x); return x; }";
    puts(cx, functions, "put(lender(u(1))); put(lender(u(10)));", &[6, 15])
}
