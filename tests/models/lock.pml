// epoch_lock (src/window/epoch_lock.*), as window::lock() and shares::take_each_rank() use it.
// Three processes lock in any mode, any number of times. A writer must be alone, and nobody may be stuck,
// which Spin reports as an invalid end state. Starvation by lock_all is left out, since timers prevent it.

#define RANKS 3

// The fields of the real word, but so narrow that tickets wrap.
#define SHARED 1
#define EXCLUSIVE 4
#define HOLDERS 7
#define SERVED_SHIFT 3
#define NEXT_SHIFT 5
#define TICKET_MASK 3
#define WORD_MASK 127

#define served(w) (w >> SERVED_SHIFT & TICKET_MASK)
#define next(w) (w >> NEXT_SHIFT)
#define following ((ticket + 1) & TICKET_MASK)

#ifdef WITHOUT_CONFLICT_CHECK
#define conflicts 0
#else
#define conflicts (mode == EXCLUSIVE -> HOLDERS : EXCLUSIVE)
#endif

#ifdef WITHOUT_EMPTY_CHECK
#define is_last true
#else
#define is_last (following == next(seen))
#endif

#ifdef WITHOUT_COMPARE
#define is_unchanged true
#else
#define is_unchanged (word == seen)
#endif

byte word;
byte readers, writers, gone;

inline take_ticket() {
    atomic { ticket = next(word); word = (word + (1 << NEXT_SHIFT)) & WORD_MASK }
}

// try_claim(), until it succeeds. An attempt in vain leaves the word alone, so blocking stands for those.
inline claim() {
    do
    :: atomic { served(word) == ticket && (word & conflicts) == 0 -> seen = word }
       atomic {
           if
           :: is_unchanged ->
              word = (is_last -> 0 : next(seen) << NEXT_SHIFT | following << SERVED_SHIFT) |
                     ((seen & HOLDERS) + mode);
              break
           :: else
           fi
       }
    od
}

inline lock() {
    if
    :: atomic { word == 0 -> word = mode }  // try_lock()
    :: word != 0 -> take_ticket(); claim()
    fi
}

inline lock_all() {
    word = word + SHARED;  // reserve_share()
#ifndef WITHOUT_SHARE_WAIT
    (word & EXCLUSIVE) == 0  // is_exclusive()
#endif
}

active [RANKS] proctype rank() {
    byte mode, ticket, seen;
    do
    :: if
       :: mode = EXCLUSIVE; lock()
       :: mode = SHARED; lock()
       :: mode = SHARED; lock_all()
       fi;
       if
       :: atomic { mode == EXCLUSIVE -> assert(readers + writers == 0); writers++ } writers--
       :: atomic { mode == SHARED -> assert(writers == 0); readers++ } readers--
       fi;
       atomic { word = word - mode; mode = 0; ticket = 0; seen = 0 }  // unlock()
    :: break  // Or a newcomer could hide that another is stuck.
    od;
    atomic { gone++; assert(gone < RANKS || word == 0) }  // An idle word is what try_lock() guesses.
}
