// One token's way through GPT-2. Whatever changes from token to token is in `state`.

// The threads that share a row of a product: many on a GPU, so that they read neighbours, and one on a CPU.
override LANES = 1u;

const BLOCK = 64u;
const LOWEST = -3e38;

// What `project` does with a result.
const STORE = 0u;
const ADD = 1u;
const GELU = 2u;

struct State {
    // The counts of the launches that score the vocabulary. They are zero while the next token is given.
    scoring: array<u32, 3>,
    position: u32,
    given: u32,
}

@group(0) @binding(0) var<storage> state: State;
@group(0) @binding(1) var<storage> tokens: array<u32>;
@group(0) @binding(2) var<storage, read_write> next_state: State;
@group(0) @binding(3) var<storage, read_write> next_tokens: array<u32>;
@group(1) @binding(0) var<storage> weights: array<f32>;
@group(1) @binding(1) var<storage> rows: array<vec4f>;
// Where it is empty, it reads as zeros.
@group(1) @binding(2) var<storage> biases: array<f32>;
@group(2) @binding(0) var<storage> input: array<f32>;
@group(2) @binding(1) var<storage> vector: array<vec4f>;
@group(2) @binding(2) var<storage, read_write> output: array<f32>;
// For each position, its keys and then its values.
@group(2) @binding(3) var<storage, read_write> cache: array<f32>;
@group(2) @binding(4) var<storage, read_write> scores: array<f32>;
var<immediate> setting: u32;

var<workgroup> shares: array<f32, BLOCK>;
var<workgroup> places: array<u32, BLOCK>;

fn share(thread: u32, value: f32) {
    workgroupBarrier();
    shares[thread] = value;
    workgroupBarrier();
}

fn sum_of(thread: u32, value: f32) -> f32 {
    share(thread, value);
    var sum = 0.0;
    for (var other = 0u; other < BLOCK; other++) { sum += shares[other]; }
    return sum;
}

fn max_of(thread: u32, value: f32) -> f32 {
    share(thread, value);
    var most = LOWEST;
    for (var other = 0u; other < BLOCK; other++) { most = max(most, shares[other]); }
    return most;
}

// `weights` has the embeddings from the token `setting` on, and `biases` those of the positions.
@compute @workgroup_size(BLOCK)
fn embed(@builtin(global_invocation_id) id: vec3u) {
    let width = arrayLength(&output);
    let row = tokens[state.position] - setting;
    if row < arrayLength(&weights) / width {
        output[id.x] = weights[row * width + id.x] + biases[state.position * width + id.x];
    }
}

// `setting` has the bits of the epsilon.
@compute @workgroup_size(BLOCK)
fn normalise(@builtin(local_invocation_index) thread: u32) {
    let width = arrayLength(&input);
    var sum = 0.0;
    for (var index = thread; index < width; index += BLOCK) { sum += input[index]; }
    let mean = sum_of(thread, sum) / f32(width);
    sum = 0;
    for (var index = thread; index < width; index += BLOCK) { sum += (input[index] - mean) * (input[index] - mean); }
    let scale = inverseSqrt(sum_of(thread, sum) / f32(width) + bitcast<f32>(setting));
    for (var index = thread; index < width; index += BLOCK) {
        output[index] = (input[index] - mean) * scale * weights[index] + biases[index];
    }
}

@compute @workgroup_size(BLOCK)
fn project(@builtin(global_invocation_id) id: vec3u) {
    let row = id.x / LANES;
    let width = arrayLength(&vector);
    var sums = vec4f();
    for (var index = id.x % LANES; index < width; index += LANES) { sums += rows[row * width + index] * vector[index]; }
    var x = dot(sums, vec4(1));
    if LANES > 1 {
        share(id.x % BLOCK, x);
        if id.x % LANES > 0 { return; }
        for (var lane = 1u; lane < LANES; lane++) { x += shares[id.x % BLOCK + lane]; }
    }
    x += biases[row];
    switch setting {
        case ADD: { output[row] += x; }
        // Beyond these bounds it is 1 or -1, and some drivers overflow.
        case GELU: { output[row] = 0.5 * x * (1 + tanh(clamp(0.7978845608 * (x + 0.044715 * x * x * x), -10, 10))); }
        default: { output[row] = x; }
    }
}

// A group for each head. `input` has the token's queries, keys and values.
@compute @workgroup_size(BLOCK)
fn attend(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) head: vec3u, @builtin(num_workgroups) heads: vec3u) {
    let width = arrayLength(&output);
    let size = width / heads.x;
    let first = head.x * size;
    let own = head.x * (arrayLength(&scores) / heads.x);
    for (var index = first + thread; index < first + size; index += BLOCK) {
        cache[2 * width * state.position + index] = input[width + index];
        cache[2 * width * state.position + width + index] = input[2 * width + index];
    }
    storageBarrier();
    var most = LOWEST;
    for (var earlier = thread; earlier <= state.position; earlier += BLOCK) {
        var score = 0.0;
        for (var index = first; index < first + size; index++) { score += input[index] * cache[2 * width * earlier + index]; }
        score *= inverseSqrt(f32(size));
        scores[own + earlier] = score;
        most = max(most, score);
    }
    most = max_of(thread, most);
    var sum = 0.0;
    for (var earlier = thread; earlier <= state.position; earlier += BLOCK) {
        scores[own + earlier] = exp(scores[own + earlier] - most);
        sum += scores[own + earlier];
    }
    sum = sum_of(thread, sum);
    storageBarrier();
    for (var index = first + thread; index < first + size; index += BLOCK) {
        var mixed = 0.0;
        for (var earlier = 0u; earlier <= state.position; earlier++) {
            mixed += scores[own + earlier] * cache[2 * width * earlier + width + index];
        }
        output[index] = mixed / sum;
    }
}

// Takes the first token of the highest score, unless the next one is given, and moves on.
@compute @workgroup_size(BLOCK)
fn choose(@builtin(local_invocation_index) thread: u32) {
    var best = thread;
    for (var token = thread; token < arrayLength(&input); token += BLOCK) {
        best = select(best, token, input[token] > input[best]);
    }
    places[thread] = best;
    workgroupBarrier();
    if thread > 0 { return; }
    for (var other = 1u; other < min(BLOCK, arrayLength(&input)); other++) {
        let token = places[other];
        best = select(best, token, input[token] > input[best] || (input[token] == input[best] && token < best));
    }
    next_state.position++;
    if next_state.position >= next_state.given { next_tokens[next_state.position] = best; }
    next_state.scoring[0] = select(0u, 0xffffffff, next_state.position + 1 >= next_state.given);
}
