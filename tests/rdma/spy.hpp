// A spy is preloaded between Farside and an RDMA library. It counts what is asked of that, and can tamper
// with it.
#pragma once

#include <dlfcn.h>

#include <atomic>

struct spied {
    using count = std::atomic<long>;

    count writes;
    count immediates;  // Writes that have one.
    count reads;
    count atomics;
    count sends;
    count doorbells;  // Calls that post.
    count signalled;
    count inlined;

    count registrations;  // Of memory that peers may not use.
    count relaxed_regions;
    count ordered_regions;
    count registered_bytes;  // At present, of every kind.

    count steps;          // The test counts instructions here,
    count steps_at_post;  // and the spy notes how far that had got at the first post.

    std::atomic<bool> spoils_keys;
    std::atomic<bool> refuses_regions;
    std::atomic<bool> has_immediates;
    std::atomic<bool> has_atomics;
};

extern "C" [[gnu::visibility("default")]] spied* spy_findings();

// The library's own function. The plug-in has loaded that for itself alone.
template <class Function>
Function* original(const char* library, const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen(library, RTLD_LAZY), name));
}
