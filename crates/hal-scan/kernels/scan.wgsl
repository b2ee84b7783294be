// Every reduction, scan and selection, in one pass over the input. The module `monoid` has the operator.

import package::items::{compacts, write_total};
import package::job::*;
import package::look_back::look_back;
import package::partial::{Partial, join};
import package::states::{AGGREGATE, PREFIX, publish, states};
import package::tile::{IS_STAGED, THREADS, fold_run, load_run, scan_threads, store_directly, store_run};

// For tests: the last tile goes first, so that none finds the work of those before it done.
override IS_REVERSED = false;

var<workgroup> ticket: u32;

@compute @workgroup_size(THREADS)
fn scan(@builtin(local_invocation_index) thread: u32) {
    // Tiles are handed out in order, so all before this one have at least been started.
    if thread == 0 { ticket = atomicAdd(&states.next_tile, 1); }
    let turn = workgroupUniformLoad(&ticket);
    let tile = select(turn, job.tiles - 1 - turn, IS_REVERSED);

    var own: Partial;
    if IS_STAGED { own = load_run(thread, tile); } else { own = fold_run(thread, tile); }
    let folds = scan_threads(thread, own);
    if thread == 0 { publish(thread, tile, AGGREGATE, folds.all); }
    let before_tile = look_back(thread, tile);
    if thread == 0 {
        let prefix = join(before_tile, folds.all);
        publish(thread, tile, PREFIX, prefix);
        if tile == job.tiles - 1 {
            states.count = prefix.heads;
            // No head follows the last segment to give its total.
            let totals = select(1, prefix.heads, HAS_HEADS);
            if HAS_VALUES && compacts() && totals > 0 { write_total(totals - 1, prefix.value); }
        }
    }
    if HAS_HEADS || !compacts() {
        let before = join(before_tile, folds.before);
        if IS_STAGED { store_run(thread, tile, before); } else { store_directly(tile, before); }
    }
}
