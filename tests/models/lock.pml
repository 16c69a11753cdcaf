// rank_lock (src/window/rank_lock.*). Three ranks lock in any mode, any number of times. A writer must be alone,
// and nobody may be stuck, even if a sharer waits for its partner to get a share. With STARVATION the ranks never
// stop, and rank 0 must get each lock that it asks for.
//
// Time is abstract. The open halves of admits_passers() are a few passes for each writer, and then one whenever
// nothing else can happen: that is a closed half that has outlasted all holders that leave by themselves.

#define RANKS 3
#define EARLY_PASSES 1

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
#define is_free true
#else
#define is_free ((word & HOLDERS) == 0)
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
byte deferring;  // A bit for each sharer that waits for the first writer to be served.
byte passes;
byte readers, writers, gone;
byte sharing;  // A bit for each rank that has asked for a share and has yet to get it.

inline lock_exclusive() {
    atomic { ticket = next(word); word = (word + (1 << NEXT_SHIFT)) & WORD_MASK }
    do  // An attempt in vain leaves the word alone, so blocking stands for those.
    :: atomic { served(word) == ticket && is_free -> seen = word }
       atomic {
           if
           :: is_unchanged ->
              word = (is_last -> 0 : next(seen) << NEXT_SHIFT | following << SERVED_SHIFT) | EXCLUSIVE;
              deferring = 0; passes = 0; ticket = 0; seen = 0;
              break
           :: else -> seen = 0
           fi
       }
    od
}

inline lock_shared() {
#ifndef WITHOUT_DEFERRING
    atomic { if :: word > HOLDERS -> deferring = deferring | 1 << _pid :: else fi }
    atomic {
        if
        :: (deferring & 1 << _pid) == 0
#ifndef WITHOUT_PASSING
        :: passes < EARLY_PASSES -> passes++
        :: timeout
#endif
        fi;
        deferring = deferring & ~(1 << _pid)
    }
#endif
#ifdef WITHOUT_RESERVATION
    atomic { (word & EXCLUSIVE) == 0 -> word = word + SHARED }
#else
    word = word + SHARED;
#ifndef WITHOUT_SHARE_WAIT
    (word & EXCLUSIVE) == 0
#endif
#endif
}

active [RANKS] proctype rank() {
    byte mode, ticket, seen;
    do
    :: if
       :: atomic { mode = SHARED; sharing = sharing | 1 << _pid }
       :: mode = EXCLUSIVE
       fi;
       if
       :: atomic { word == 0 -> word = mode }  // try_lock()
       :: word != 0 -> if :: mode == EXCLUSIVE -> lock_exclusive() :: else -> lock_shared() fi
       fi;
       sharing = sharing & ~(1 << _pid);
#ifdef STARVATION
       if :: _pid == 0 -> progress: skip :: else fi;
#else
       if
       :: atomic { mode == EXCLUSIVE -> assert(readers + writers == 0); writers++ }
          if
          :: writers--
          :: atomic { writers--; word = word - (EXCLUSIVE - SHARED); mode = SHARED }  // downgrade()
          fi
       :: atomic { mode == SHARED -> assert(writers == 0); readers++ }
          _pid != 1 || (sharing & 1 << 2) == 0;  // Rank 1 waits for its partner.
          readers--
       fi;
#endif
       atomic { word = word - mode; mode = 0 }  // unlock()
#ifndef STARVATION
    :: break  // Or a newcomer could hide that another is stuck.
#endif
    od;
    atomic { gone++; assert(gone < RANKS || word == 0) }  // An idle word is what try_lock() guesses.
}
