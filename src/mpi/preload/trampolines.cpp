// The symbols of the preloaded library. Every argument and result of these calls is an integer or a pointer
// under every ABI, so each symbol can pass words on. It compiles to one jump, whose destination is found at
// the first call: only then is the program's MPI sure to be loaded.
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "mpi/preload/calls.hpp"
#include "mpi/preload/host_library.hpp"

namespace {

using word = std::uintptr_t;

template <class Call, class Signature>
struct trampoline;

template <class Call, class... Words>
struct trampoline<Call, word(Words...)> {
    static word find_and_call(Words... words) {
        void* found = farside::mpi::destination_of(Call::symbol, Call::served_as);
        if (found == nullptr) {
            std::fprintf(stderr, "farside: the program called %s, which its MPI does not have.\n", Call::symbol);
            std::abort();
        }
        const auto function = reinterpret_cast<word (*)(Words...)>(found);
        destination.store(function, std::memory_order_release);  // Pairs with the acquire in each symbol.
        return function(words...);
    }

    static inline constinit std::atomic<word (*)(Words...)> destination{find_and_call};
};

}  // namespace

#define WORDS_0(type)
#define WORDS_1(type) type w1
#define WORDS_2(type) WORDS_1(type), type w2
#define WORDS_3(type) WORDS_2(type), type w3
#define WORDS_4(type) WORDS_3(type), type w4
#define WORDS_5(type) WORDS_4(type), type w5
#define WORDS_6(type) WORDS_5(type), type w6
#define WORDS_7(type) WORDS_6(type), type w7
#define WORDS_8(type) WORDS_7(type), type w8
#define WORDS_9(type) WORDS_8(type), type w9
#define WORDS_10(type) WORDS_9(type), type w10
#define WORDS_12(type) WORDS_10(type), type w11, type w12
#define WORDS_13(type) WORDS_12(type), type w13

#define DEFINE_SYMBOL(name, served_name, arity)                                                               \
    namespace {                                                                                               \
    struct call_##name {                                                                                      \
        static constexpr const char* symbol = #name;                                                          \
        static constexpr const char* served_as = #served_name;                                                \
    };                                                                                                        \
    }                                                                                                         \
    extern "C" [[gnu::visibility("default")]] word name(WORDS_##arity(word)) {                                \
        using jump = trampoline<call_##name, word(WORDS_##arity(word))>;                                      \
        return jump::destination.load(std::memory_order_acquire)(WORDS_##arity());                            \
    }

#define DEFINE_C_CALL(name, arity) \
    DEFINE_SYMBOL(MPI_##name, PMPI_##name, arity) DEFINE_SYMBOL(PMPI_##name, PMPI_##name, arity)
#define DEFINE_EXTENSION_CALL(name, arity) \
    DEFINE_SYMBOL(MPIX_##name, PMPIX_##name, arity) DEFINE_SYMBOL(PMPIX_##name, PMPIX_##name, arity)
// mpi_f08 passes the same words as mpif.h. MPICH's profiling names for it begin with pmpir.
#define DEFINE_FORTRAN_CALL(name, arity)                        \
    DEFINE_SYMBOL(mpi_##name##_, pmpi_##name##_, arity)         \
    DEFINE_SYMBOL(pmpi_##name##_, pmpi_##name##_, arity)        \
    DEFINE_SYMBOL(mpi_##name##_f08_, pmpi_##name##_, arity)     \
    DEFINE_SYMBOL(pmpi_##name##_f08_, pmpi_##name##_, arity)    \
    DEFINE_SYMBOL(pmpir_##name##_f08_, pmpi_##name##_, arity)

FARSIDE_C_CALLS(DEFINE_C_CALL)
FARSIDE_EXTENSION_CALLS(DEFINE_EXTENSION_CALL)
FARSIDE_FORTRAN_CALLS(DEFINE_FORTRAN_CALL)
