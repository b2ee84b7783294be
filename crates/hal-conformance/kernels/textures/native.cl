// A probe is three rows: its position and level; a gradient and its layer; and another gradient.

kernel void picture(read_only image2d_t image, sampler_t how, global const float4 *probes, global float4 *answers) {
    answers[get_global_id(0)] = read_imagef(image, how, probes[3 * get_global_id(0)].xy);
}

kernel void volume(read_only image3d_t image, sampler_t how, global const float4 *probes, global float4 *answers) {
    answers[get_global_id(0)] = read_imagef(image, how, probes[3 * get_global_id(0)]);
}

kernel void layers(read_only image2d_array_t image, sampler_t how, global const float4 *probes, global float4 *answers) {
    global const float4 *probe = probes + 3 * get_global_id(0);
    answers[get_global_id(0)] = read_imagef(image, how, (float4)(probe[0].xy, (float)as_int(probe[1].w), 0));
}

kernel void reverse(read_only image2d_t source, write_only image2d_t sink) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(sink, at, read_imageui(source, at).wzyx);
}
