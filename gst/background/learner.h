/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The base of the elements that learn a background model. It decides what the model starts from,
 * and saves it: `model-location`, and the signals `reset`, `load-model` and `save-model`. */
#pragma once

#include "background/clock.h"
#include "background/modelfile.h"
#include "base/base.h"

typedef struct {
    GstCmBase parent;

    /* The subclass sets these, when it is made or configured. */
    CmBackground *model;
    const CmBlock *scene; /* a detector's, or NULL */

    char *location_property; /* under the object lock */
    char *location;          /* its value when the element started */

    /* Guards the model and the rest of this struct. It is never held across a push, a message or
     * work on a file, so a signal can take it on any thread. */
    GMutex lock;
    GstCmBackend *backend; /* that holds the model, or NULL */
    GstCmClock clock;
    const CmBackgroundKind *loaded_kind; /* of the latest file that a run was to start from */

    /* A signal's wish, until the frames that came before it are done. No file means a reset. */
    gboolean asked;
    GstCmModelFile asked_file;

    GstCmModelFile next;   /* what the next frame starts from, if it has bytes */
    GstCmModelFile stored; /* the name and header at `location`, until a frame shows that it fits */
    gboolean may_replace;  /* `location` has no file, or one that has fitted */

    /* A flush goes back to the file at `location`, unless the stream has changed shape since. */
    gboolean next_is_optional;

    /* From the release of the model at a stop, until the state change writes it. */
    gboolean stopping, last_failed;
    GBytes *last;
    CmError last_error;
} GstCmLearner;

typedef struct {
    GstCmBaseClass parent;

    /* In place of the base's. They run with the lock held, so they may post no message.
     * `elapsed` has the ticks that lead up to each frame. */
    bool (*configure)(GstCmBase *base, CmDevice *device, CmError *error);
    bool (*process)(gpointer element, const CmImage *src, const int *elapsed, const CmImage *dst,
                    void *const *result, int count, CmError *error);
    void (*release)(GstCmBase *base);

    /* Makes the next frame a first frame, likewise. The device is not ready for calls. */
    void (*restart)(GstCmBase *base);
} GstCmLearnerClass;

GType gst_cm_learner_get_type(void);
