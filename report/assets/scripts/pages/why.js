// The explorer's page that explains the prediction for a typed text.
"use strict";

onQuestion(async (question) => explanation(await ask("why", question)));
