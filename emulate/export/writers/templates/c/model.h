{{ description.paragraphs()|c_comment }}

#ifndef {{ name|upper }}_EMULATOR_H
#define {{ name|upper }}_EMULATOR_H

{% include "c/declarations.h" %}

#endif
